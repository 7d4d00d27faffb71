import FerryHome
import NearbyResources

/// An offer, by whatever transport it came.
package struct IncomingOffer: Sendable {
  package let sender: Device
  package let name: String
  package let totalBytes: Int64?
  package let entries: OfferedEntries
  /// Whether the user accepted an earlier attempt at this very offer.
  var wasAccepted: Bool = false
  var isUpdate: Bool = false
  /// For an update that a person may be asked about, as in `TransferStatus`.
  var movesAside: Int?
  /// For an offer from a visitor of the page.
  let visit: Visit?
  /// Whether its sender has the page's link, with or without a visit.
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
  init(of offer: ResourceOffer) {
    let entries: ResourceEntries = offer.entries
    self.init(count: entries.count) { OfferedEntry(entries[$0]) }
  }
}

extension OfferedEntry {
  package init(_ entry: ResourceEntries.Entry) {
    self.init(
      path: entry.path, size: entry.size,
      kind: entry.kind == .folder ? .folder : entry.kind == .link ? .link : .file, target: entry.target,
      isExecutable: entry.isExecutable)
  }
}
