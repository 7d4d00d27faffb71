import FerryHome
import NearbyResources

/// A description of an incoming offer that is the same for every transport. `NativeReceiver` and the gateways
/// create it, and `Admission` decides on it.
package struct IncomingOffer: Sendable {
  package let sender: Device
  package let name: String
  package let totalBytes: Int64?
  package let entries: OfferedEntries
  /// Whether the user accepted an earlier attempt at the same offer.
  var wasAccepted: Bool = false
  var isUpdate: Bool = false
  /// Roughly how many files of the inbox this update would move to `Replaced`. It is set only for an update
  /// that the user may be asked about.
  var movesAside: Int?
  /// The visit that the offer belongs to, or nil unless the sender is a visitor of the page.
  let visit: Visit?
  /// Whether the offer came through the page's URL. It can be true without a `visit`.
  package var isFromPage: Bool = false

  package init(
    sender: Device, name: String, totalBytes: Int64?, entries: OfferedEntries, visit: Visit? = nil
  ) {
    self.sender = sender
    self.name = name
    self.totalBytes = totalBytes
    self.entries = entries
    self.visit = visit
  }
}

extension OfferedEntries {
  /// Wraps the entries of a Ferry's offer. Each entry is converted only when it is read.
  init(of offer: ResourceOffer) {
    let entries: ResourceEntries = offer.entries
    self.init(count: entries.count) { OfferedEntry(entries[$0]) }
  }
}

extension OfferedEntry {
  package init(_ entry: ResourceEntries.Entry) {
    let kind: Kind =
      switch entry.kind {
      case .folder: .folder
      case .link: .link
      default: .file
      }
    self.init(
      path: entry.path, size: entry.size, kind: kind, target: entry.target,
      isExecutable: entry.isExecutable)
  }
}
