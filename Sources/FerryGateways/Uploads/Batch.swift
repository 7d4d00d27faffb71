import FerryKit
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyResources

/// An accepted offer whose files arrive one request each. To the user it is one transfer.
final class Batch: Sendable {
  /// Where the two gateways differ.
  struct Rules: Sendable {
    /// Whether the bytes of a broken upload are kept for the client to continue.
    let resumes: Bool
    /// The status for a file that is no longer wanted.
    let gone: Int
    let idle: Duration
    /// Replaces `idle` once only failed files are left.
    let retry: Duration
  }

  /// What a client needs to continue a file.
  struct FileState: Encodable {
    var offset: Int64 = 0
    var isDone: Bool = false
    var isPaused: Bool = false
  }

  let id = Secret()
  let rules: Rules
  let transfer: TrackedTransfer
  let inbox: InboxService
  let ledger: Watched<BatchLedger>
  /// How each file is stored.
  let options: ReceiveOptions
  private let series: FileSeries
  /// Apart from the ledger, since a change to that wakes `conclude`.
  private let progress = Locked<(sizes: [Int: Int64], total: Int64)>(([:], 0))

  init(
    files: [ExpectedFile], as series: FileSeries, rules: Rules, transfer: TrackedTransfer, inbox: InboxService
  ) {
    self.series = series
    self.rules = rules
    self.transfer = transfer
    self.inbox = inbox
    options = inbox.options(for: transfer)
    ledger = Watched(BatchLedger(files: files))
  }

  func state(of index: Int) throws -> FileState {
    // This waits out a commit, so it comes first.
    let partial: PartialFile? = ledger.value.partials[index]
    let offset: Int64 = partial?.size ?? 0
    return try update { ledger in
      if ledger.arrived.contains(index), ledger.refusals[index] == nil { return FileState(isDone: true) }
      try ledger.checkOpen(index, otherwise: rules.gone)
      return FileState(offset: offset, isPaused: transfer.isPaused)
    }
  }

  /// Starts or continues a file. The upload holds the batch open until it is closed.
  func upload(_ index: Int, from offset: Int64, request: HTTPRequest, reply: HTTPResponse) throws
    -> FileUpload
  {
    let partial: PartialFile = try update { ledger in
      try ledger.checkOpen(index, otherwise: rules.gone)
      let file: ExpectedFile = ledger.files[index]
      guard (0...file.size).contains(offset) else { throw Refusal(400, "The offset lies outside the file.") }
      if let length = request.contentLength, length != file.size - offset {
        let refusal: Refusal = length < file.size - offset ? PartialFile.tooShort : PartialFile.tooLong
        if ledger.partials[index] == nil { ledger.fail(index, reason: refusal.reason, isFinal: false) }
        throw refusal
      }
      guard ledger.partials[index] != nil || ledger.partials.count < GatewayLimits.partialFiles else {
        throw Refusal(429, "Too many files are being uploaded at once.")
      }
      let partial: PartialFile = ledger.partials[index] ?? PartialFile(file, in: series)
      ledger.partials[index] = partial
      return partial
    }
    return try FileUpload(partial, index: index, from: offset, of: self, request: request, reply: reply)
  }

  /// Shows how much of a file is here. Throws unless it may still be uploaded.
  func advance(_ index: Int, to size: Int64) throws {
    try ledger.value.checkOpen(index, otherwise: rules.gone)
    transfer.advance(to: setSize(size, of: index))
  }

  func fail(_ index: Int, reason: String, isFinal: Bool) {
    update { ledger in
      if ledger.isOpen(index) { setSize(0, of: index) }
      ledger.fail(index, reason: reason, isFinal: isFinal)
    }
  }

  /// Gives up one file at the client's wish.
  func skip(_ index: Int) {
    let partial: PartialFile? = ledger.value.partials[index]
    partial?.discard()
    fail(index, reason: BatchLedger.Ending.cancelledBySender.reason, isFinal: true)
    update { $0.uploads[index] = nil }
  }

  func end(_ ending: BatchLedger.Ending) { update { $0.ending = $0.ending ?? ending } }

  /// Changes the ledger, which counts as activity.
  func update<Result, Failure>(_ change: (inout BatchLedger) throws(Failure) -> Result) throws(Failure)
    -> Result
  {
    try ledger.update { (ledger) throws(Failure) in
      ledger.lastActivity = .now
      return try change(&ledger)
    }
  }

  /// Waits for the batch to end, removes what is unfinished, and reports the outcome.
  func conclude(text: String?) async -> BatchLedger.Ending {
    let ending: BatchLedger.Ending = await alongside {
      if (try? await self.transfer.waitUntilCancelled()) != nil { self.end(.cancelledHere) }
    } do: {
      (try? await waitForEnding()) ?? .stopped
    }
    let partials: [PartialFile] = Array(ledger.value.partials.values)
    await onBlockingThreads { for partial in partials { partial.discard() } }
    series.end()
    let final: BatchLedger = ledger.update { ledger in
      defer { ledger.forgetFiles() }
      return ledger
    }
    let text: String? = final.missing.isEmpty ? text : nil
    if !final.arrivals.isEmpty || text != nil {
      // What arrived stays, so the hook and the history must hear of it however the rest ended.
      if let text { transfer.advance(to: Int64(text.utf8.count)) }
      await inbox.complete(
        transfer, arrivals: final.summarizedArrivals, missing: final.omissions(after: ending), text: text)
    } else if ending == .cancelledHere || ending == .cancelledBySender {
      await transfer.endCancelled(ending.reason)
    } else if final.missing.allSatisfy({
      final.trouble(with: $0) == BatchLedger.Ending.cancelledBySender.reason
    }) {
      await transfer.endCancelled(BatchLedger.Ending.cancelledBySender.reason)
    } else {
      await transfer.fail(final.missing.lazy.compactMap(final.trouble).first ?? ending.reason)
    }
    return ending
  }

  private func waitForEnding() async throws -> BatchLedger.Ending {
    while true {
      let isPaused: Bool = transfer.isPaused
      let (ending, deadline): (BatchLedger.Ending?, ContinuousClock.Instant?) = ledger.update { ledger in
        if isPaused { ledger.lastActivity = .now }
        let deadline: ContinuousClock.Instant? = ledger.deadline(under: rules)
        if let deadline, deadline <= .now {
          ledger.ending = ledger.ending ?? (ledger.openCount == 0 ? .settled : .expired)
        }
        return (ledger.ending, deadline)
      }
      if let ending { return ending }
      try await within(deadline.map { $0 - .now }) { [ledger, rules] in
        try await ledger.claim { $0.ending != nil || $0.deadline(under: rules) != deadline }
      }
    }
  }

  /// Returns the size of all that is here.
  @discardableResult
  private func setSize(_ size: Int64, of index: Int) -> Int64 {
    progress.withLock { progress in
      progress.total += size - (progress.sizes.updateValue(size, forKey: index) ?? 0)
      return progress.total
    }
  }
}
