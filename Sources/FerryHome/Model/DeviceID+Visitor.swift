/// The IDs of visitors. A visitor has no key, so its ID is `browser:` followed by a code for its browser tab.
extension DeviceID {
  package static let visitorPrefix: String = "browser:"
  package static let visitorDigits: Int = 8

  /// Creates the ID of the visitor whose code is the hexadecimal text `code`.
  package init(visitor code: String) {
    self.init(kind: .anonymous, text: Self.visitorPrefix + code.lowercased())
  }

  package var isVisitor: Bool { kind == .anonymous && text.hasPrefix(Self.visitorPrefix) }
}

extension FerryError {
  package static var visitorsGiveNoReceipt: FerryError {
    FerryError(
      .usage,
      "a browser gives no receipt, so nothing can be queued for it. Use `ferry send` while its page is open.")
  }

  package static var visitorIsAway: FerryError {
    FerryError(
      .unreachable,
      "no such browser has the page open. `ferry page` shows the URL, and `ferry peers` lists the visitors.")
  }
}
