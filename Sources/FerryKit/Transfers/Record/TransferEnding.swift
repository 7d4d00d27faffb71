import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources
import NearbyWire

/// How a transfer ended.
///
/// The code that moves the bytes creates an ending. `RecordStore` and `TransferRegistry` derive the history
/// record, the hook jobs and the final events from that one value, so the three always agree.
enum TransferEnding: Sendable {
  case delivered(Receipt)
  case received([Arrival], missing: [Omission] = [], text: String? = nil)
  /// The received content was written to standard output instead of the inbox.
  case passedOn(bytes: Int64)
  case declined(String)
  case cancelled(String)
  case failed(String)

  init(_ error: any Error) {
    self =
      switch (error as? NearbyError)?.code {
      case .cancelled?: .cancelled("\(error)")
      case .declined?: .declined("\(error)")
      default: .failed("\(error)")
      }
  }

  /// Whether the item reached the receiver, in whole or in part.
  var hasArrived: Bool { outcome == .delivered || outcome == .received || outcome == .partial }

  /// Whether the inbox already had the item from an earlier attempt, and only repeated its receipt.
  var isRepeat: Bool { arrivals.contains(where: \.isRepeat) }

  /// The number of bytes that arrived, or nil if nothing did. For a stream, this is the first known size.
  var bytes: Int64? {
    if case .delivered(let receipt) = self { return receipt.bytes }
    if case .passedOn(let bytes) = self { return bytes }
    return arrivals.isEmpty ? nil : arrivals.reduce(0) { $0 &+ $1.bytes }
  }

  /// The inbox paths of the top-level items that arrived, without duplicates.
  var paths: [LocalPath] {
    var seen: Set<LocalPath> = []
    return arrivals.flatMap(\.paths).filter { seen.insert($0).inserted }
  }

  /// The paths of the old items that the transfer moved into the `Replaced` folder.
  var replaced: [LocalPath] { arrivals.flatMap(\.replaced) }

  var text: String? { if case .received(_, _, let text) = self { text } else { nil } }

  var outcome: HistoryRecord.Outcome {
    switch self {
    case .delivered: skipped.isEmpty ? .delivered : .partial
    case .received, .passedOn: skipped.isEmpty ? .received : .partial
    case .declined: .declined
    case .cancelled: .cancelled
    case .failed: .failed
    }
  }

  /// Returns the item's title for a notification about new files. Returns nil unless files arrived in this
  /// device's inbox, and for a text or a repeated receipt.
  func title(for name: String) -> String? {
    guard !arrivals.isEmpty, text == nil, !isRepeat else { return nil }
    let moved: Int = arrivals.flatMap(\.displaced).reduce(0) { $0 + $1.count }
    let note: String = moved == 0 ? "" : " (an update that moved \(counted(moved, "old item")) aside)"
    return (outcome == .partial ? "Only part of \(name)" : name) + note
  }

  /// Returns the line of history for this ending. `key` is the `LogEntry.key` of the transfer.
  func record(of transfer: TransferStatus, key: [UInt8]) -> HistoryRecord {
    var content: HistoryRecord.Content?
    let detail: String?
    switch self {
    case .delivered: detail = skipped.first.map { "\(skippedCount) left out; \($0.path): \($0.reason)" }
    case .received, .passedOn:
      let path: LocalPath? = paths.first
      detail = text.map(printable) ?? path?.description
      content = text.map { .text($0) } ?? path.map { .path($0) }
    case .declined(let reason), .cancelled(let reason), .failed(let reason): detail = reason
    }
    var record = HistoryRecord(
      time: FileTime.now.seconds, direction: transfer.direction, peer: transfer.peer, name: transfer.name,
      bytes: transfer.bytes, outcome: outcome, detail: detail, content: content, key: key)
    record.title = (text ?? source?.text).flatMap(firstWords)
    record.files = files
    return record
  }

  func hookJobs(from sender: Device) -> [HookJob] {
    arrivals.isEmpty ? [] : HookJob.all(for: paths, from: sender, files: files)
  }

  /// Returns the final events of a transfer: skipped entries, renames and notices, and then the outcome.
  func events(of status: TransferStatus) -> [Event] {
    var transfer: TransferStatus = status
    transfer.counts = counts
    let last: Event =
      switch self {
      case .delivered(let receipt):
        .delivered(transfer, isComplete: receipt.isComplete, identical: receipt.identicalCount)
      case .received, .passedOn: .received(transfer, paths: paths, text: text)
      case .declined(let reason): .declined(transfer, reason: reason)
      case .cancelled(let reason): .cancelled(transfer, reason: reason)
      case .failed(let reason): .failed(transfer, reason: reason)
      }
    return skipped.map { .skipped(transfer, path: $0.path, reason: $0.reason) }
      + renamed.map { .renamed(transfer, path: $0.path, newName: $0.newName) }
      + displacements(of: transfer).map(Event.notice) + [last]
  }

  private var arrivals: [Arrival] { if case .received(let arrivals, _, _) = self { arrivals } else { [] } }

  private var source: Resource? { if case .delivered(let receipt) = self { receipt.source } else { nil } }

  private var files: FileList {
    guard let tree = source?.tree else { return FileList(joining: arrivals.map(\.files)) }
    return FileList(
      tree.manifest.indices, of: tree.manifest, renamed: renamed.map { ($0.path.bytes, $0.newName.name) },
      skipped: skipped.map(\.path.bytes), sources: tree.sources)
  }

  private var counts: FileCounts? {
    switch self {
    case .delivered(let receipt):
      guard let tree = source?.tree else { return FileCounts(sent: 1) }
      // A folder that the receiver skipped is one omission, however many files it holds.
      let refused: Int = max(skippedCount - tree.leftOut.count, skipped.isEmpty ? 0 : files.leftOutCount)
      let offered: Int = tree.manifest.fileCount(in: tree.manifest.indices)
      return FileCounts(
        sent: max(offered - receipt.identicalCount - refused, 0), identical: receipt.identicalCount,
        leftOut: refused + tree.leftOut.count + tree.excludedFileCount,
        foldersLeftOut: tree.excluded.count - tree.excludedFileCount)
    case .received(let arrivals, let missing, _):
      let identical: Int = arrivals.reduce(0) { $0 + $1.identicalCount }
      let listed: FileList = files
      let refused: Int = max(skippedCount - missing.count, listed.leftOutCount)
      return FileCounts(
        sent: max(listed.count - identical - refused, 0), identical: identical,
        leftOut: refused + missing.count)
    default: return nil
    }
  }

  /// The number of entries that were left out. One omission can stand for several entries.
  private var skippedCount: Int { skipped.reduce(0) { $0 + $1.count } }

  private var skipped: [Omission] {
    switch self {
    case .delivered(let receipt): receipt.skipped
    case .received(let arrivals, let missing, _): arrivals.flatMap(\.skipped) + missing
    default: []
    }
  }

  /// Returns a notice for each place to which an update moved old items. Both devices show these notices,
  /// since the old items may be the receiver's own work.
  private func displacements(of transfer: TransferStatus) -> [String] {
    let (displaced, inbox): ([DeliveryReport.Displacement], String) =
      switch self {
      case .delivered(let receipt): (receipt.displaced, "the inbox of \(transfer.peer.label)")
      case .received(let arrivals, _, _): (arrivals.flatMap(\.displaced), "the inbox")
      default: ([], "")
      }
    return displaced.map {
      "The update moved \($0.count) old \($0.count == 1 ? "item" : "items") to \(printable($0.place)) in \(inbox)."
    }
  }

  private var renamed: [Rename] {
    switch self {
    case .delivered(let receipt): receipt.renamed
    case .received(let arrivals, _, _): arrivals.flatMap(\.renamed)
    default: []
    }
  }
}
