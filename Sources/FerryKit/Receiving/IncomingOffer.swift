import FerryHome

/// An offer, by whatever route it came.
package struct IncomingOffer: Sendable {
  package let sender: Device
  package let name: String
  package let totalBytes: Int64?
  package let entries: OfferedEntries
  /// The user has agreed already, by handing out a link or by accepting an earlier attempt.
  package var isAuthorized: Bool

  package init(
    sender: Device, name: String, totalBytes: Int64?, entries: OfferedEntries, isAuthorized: Bool = false
  ) {
    self.sender = sender
    self.name = name
    self.totalBytes = totalBytes
    self.entries = entries
    self.isAuthorized = isAuthorized
  }
}
