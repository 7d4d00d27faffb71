import NearbyWire

/// A message on a `SteeringChannel`: a user's request to resume, pause or cancel an item, or the answer to
/// such a request.
package struct SteeringNote: Hashable, Sendable {
  /// What a note requests or answers. The raw values are sent on the wire, so the order must not change.
  package enum Kind: UInt8, Sendable, CaseIterable {
    case go, pause, cancel
    /// The answer that a note has arrived, so that it need not be sent again.
    case heard
    /// The answer to a `cancel` of an item that has already arrived or is being committed.
    case tooLate
  }

  package let kind: Kind
  /// The item that the note is about, or nil if the note is about everything that the sender sends.
  package let item: ResourceID?
  /// The fingerprint of the version of the item that the note is about, or 0 for any version.
  package let version: UInt128

  package init(_ kind: Kind, item: ResourceID?, version: UInt128 = 0) {
    self.kind = kind
    self.item = item
    self.version = version
  }

  /// Decodes a note. Returns nil for an unknown kind, which a later version of the protocol may have added.
  init?(_ entry: SteeringEntry) {
    guard let kind = Kind(rawValue: entry.kind) else { return nil }
    self.init(kind, item: entry.item.map(ResourceID.init(value:)), version: entry.version)
  }

  var entry: SteeringEntry { SteeringEntry(kind: kind.rawValue, item: item?.value, version: version) }
}
