// Without these conformances, `print` would show the private properties of the values.

extension Resource: CustomStringConvertible {
  /// The resource's `name`.
  public var description: String { name }
}

extension ResourceOffer: CustomStringConvertible {
  /// The offer's name and its sender, safe to print.
  public var description: String { "offer of \(name) from \(peer)" }
}

extension ResourceOffer.Kind: CustomStringConvertible {
  /// The name of the kind of offer, such as "files".
  public var description: String { "\(wire)" }
}

extension ResourceEntries: CustomStringConvertible {
  /// The number of entries, as in "3 entries".
  public var description: String { count == 1 ? "1 entry" : "\(count) entries" }
}

extension ResourceEntries.Entry: CustomStringConvertible {
  /// The entry's kind and path, safe to print.
  public var description: String { "\(kind) \(path)" }
}

extension SendOptions.Compression: CustomStringConvertible {
  /// The name of the compression setting, such as "automatic".
  public var description: String { "\(choice)" }
}
