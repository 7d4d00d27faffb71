import FerryHome
import FerryKit
import NearbyPlatform

/// The `DownloadTracker` of a `WebShare`. All requests of one browser for one item make one transfer, because a
/// browser may split a download into ranges and break off those that overlap.
///
/// The transfer is delivered once the requests have covered the item. It is cancelled if no further request
/// comes within `GatewayLimits.nextRangeTime`. The owner must call `finish` after the last request has ended.
final class ShareDownloads: DownloadTracker {
  private struct Key: Hashable {
    let browser: DeviceID
    let body: Catalog.Item.ID
  }

  /// What one browser has of one item. It outlasts a cancelled transfer, so that the browser can resume.
  private struct Entry {
    var coverage = BodyCoverage()
    var transfer: TrackedTransfer?
    var openRequests: Int = 0
    var failure: (any Error)?
    /// The serial number of the latest request.
    var latest: Int = 0
  }

  private struct State {
    var entries: [Key: Entry] = [:]
    var requestCount: Int = 0
  }

  private let service: Service
  private let state = Locked<State>(State())
  private let isFinishing = Watched<Bool>(false)
  /// The tasks that end transfers.
  private let tasks = TaskQueue()

  init(_ service: Service) { self.service = service }

  func begin(_ item: Catalog.Item, range: Range<Int64>, of length: Int64, for browser: Device)
    -> DownloadProgress
  {
    let key = Key(browser: browser.id, body: item.id)
    let transfer: TrackedTransfer = state.withLock { state in
      var entry: Entry = state.entries[key] ?? Entry()
      let transfer: TrackedTransfer =
        entry.transfer
        ?? service.transfers.begin(.outgoing, name: printable(item.fileName), peer: browser, total: length)
      state.requestCount += 1
      entry.latest = state.requestCount
      entry.transfer = transfer
      entry.openRequests += 1
      entry.coverage.begin(range)
      state.entries[key] = entry
      Self.forgetOldestIfFull(&state)
      return transfer
    }
    return DownloadProgress(transfer: transfer) { [self] position in
      let bytes: Int64? = state.withLock { state in
        state.entries[key]?.coverage.advance(range, to: position)
        return state.entries[key]?.coverage.bytesSent
      }
      transfer.advance(to: bytes ?? 0)
    } end: { [self] ending in
      state.withLock { state in
        guard var entry = state.entries[key] else { return }
        entry.coverage.record(ending, of: range, length: length)
        entry.openRequests -= 1
        if case .failed(let error) = ending { entry.failure = error }
        state.entries[key] = entry.openRequests > 0 ? entry : conclude(entry, of: transfer, at: key)
      }
    }
  }

  func cannotOpen(because error: any Error) {
    service.report(.warning("\(error). Run ferry share again to offer it as it is now."))
  }

  /// Ends the transfers that are waiting for a further request, and waits until every outcome is recorded.
  func finish() async {
    isFinishing.set(true)
    await tasks.finish()
  }

  /// Decides what happens to a transfer whose last open request has ended, and returns the entry to keep.
  private func conclude(_ entry: Entry, of transfer: TrackedTransfer, at key: Key) -> Entry? {
    if entry.coverage.isComplete {
      tasks.add { await transfer.endDelivered() }
      return nil
    }
    if let failure = entry.failure {
      tasks.add { await transfer.fail("\(failure)") }
      return nil
    }
    if transfer.isCancelled {
      tasks.add { await transfer.endCancelled("it was cancelled on this device") }
      return Entry(coverage: entry.coverage, latest: entry.latest)
    }
    tasks.add { [self, latest = entry.latest] in
      _ = try? await within(GatewayLimits.nextRangeTime) { try await self.isFinishing.wait { $0 } }
      let isAbandoned: Bool = state.withLock { state in
        guard state.entries[key]?.latest == latest else { return false }
        state.entries[key]?.transfer = nil
        return true
      }
      if isAbandoned { await transfer.endCancelled("the download stopped") }
    }
    return entry
  }

  private static func forgetOldestIfFull(_ state: inout State) {
    guard state.entries.count > GatewayLimits.stoppedDownloads,
      let oldest = state.entries.filter({ $0.value.transfer == nil }).min(by: {
        $0.value.latest < $1.value.latest
      })
    else { return }
    state.entries[oldest.key] = nil
  }
}
