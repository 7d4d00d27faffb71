import FerryKit
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyResources

/// An accepted offer from a browser or a LocalSend device, whose files arrive in one HTTP request each. The
/// user sees the whole batch as one transfer.
///
/// `UploadSessions` creates a batch, and the HTTP server's threads call it concurrently. A batch ends once,
/// and files that were committed before then stay in the inbox.
final class Batch: Sendable {
  /// The behaviour of a batch that differs between the page and LocalSend.
  struct Rules: Sendable {
    /// Whether the bytes of a broken upload are kept, so that the client can continue the file.
    let resumes: Bool
    /// The HTTP status that answers a request for a file which is not expected any more.
    let gone: Int
    /// How long a batch waits for the client's next request before it expires.
    let idle: Duration
    /// How long a batch waits for the next request, instead of `idle`, when only failed files are left.
    let retry: Duration
  }

  /// The JSON answer from which the page learns where to continue a file's upload.
  struct FileState: Encodable {
    var offset: Int64 = 0
    var isDone: Bool = false
    var isPaused: Bool = false
  }

  /// The secret by which the client names this batch in its requests.
  let id = Secret()
  let rules: Rules
  let transfer: TrackedTransfer
  let inbox: InboxService
  let ledger: Watched<BatchLedger>
  /// The options with which each file is committed to the inbox.
  let options: ReceiveOptions
  private let series: FileSeries
  /// The bytes received so far, by file index and in total. They are kept outside the ledger, because each
  /// change to the ledger wakes `reportWhenEnded`.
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

  /// Returns how far the upload of a file has got. Throws a `Refusal` if the file was refused or is not
  /// expected any more.
  func state(of index: Int) throws -> FileState {
    // Reading the size blocks while the file is being committed. The size is read first, so that the ledger
    // then includes that commit.
    let partial: PartialFile? = ledger.value.partials[index]
    let offset: Int64 = partial?.size ?? 0
    return try update { ledger in
      if ledger.arrived.contains(index), ledger.refusals[index] == nil { return FileState(isDone: true) }
      try ledger.checkOpen(index, otherwise: rules.gone)
      return FileState(offset: offset, isPaused: transfer.isPaused)
    }
  }

  /// Starts or continues a file, and returns the sink for the request's body. The batch does not expire until
  /// that sink is closed. `reply` is sent once the file is committed.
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

  /// Reports as the transfer's progress that `size` bytes of a file have arrived. Throws a `Refusal` if the
  /// file may not be uploaded any more.
  func advance(_ index: Int, to size: Int64) throws {
    try ledger.value.checkOpen(index, otherwise: rules.gone)
    transfer.advance(to: setSize(size, of: index))
  }

  /// Records a failed upload of a file, and resets the file's progress. With `isFinal`, the client may not
  /// try the file again.
  func fail(_ index: Int, reason: String, isFinal: Bool) {
    update { ledger in
      if ledger.isOpen(index) { setSize(0, of: index) }
      ledger.fail(index, reason: reason, isFinal: isFinal)
    }
  }

  /// Cancels one file at the client's request, and discards its partial content.
  func skip(_ index: Int) {
    let partial: PartialFile? = ledger.value.partials[index]
    partial?.discard()
    fail(index, reason: BatchLedger.Ending.cancelledBySender.reason, isFinal: true)
    update { $0.uploads[index] = nil }
  }

  /// Ends the batch for the given cause, unless it has already ended.
  func end(_ ending: BatchLedger.Ending) { update { $0.ending = $0.ending ?? ending } }

  /// Applies `change` to the ledger under its lock, and restarts the batch's idle timer.
  func update<Result, Failure>(_ change: (inout BatchLedger) throws(Failure) -> Result) throws(Failure)
    -> Result
  {
    try ledger.update { (ledger) throws(Failure) in
      ledger.lastActivity = .now
      return try change(&ledger)
    }
  }

  /// Waits for the batch to end, discards its partial files, and records the transfer's outcome. `text` is
  /// the offer's message, if it has one, which is delivered only if no file is missing.
  func reportWhenEnded(text: String?) async -> BatchLedger.Ending {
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
    let skipReason: String = BatchLedger.Ending.cancelledBySender.reason
    if !final.arrivals.isEmpty || text != nil {
      // The files that arrived stay in the inbox, so the hook and the history must include them, however the
      // rest of the batch ended.
      if let text { transfer.advance(to: Int64(text.utf8.count)) }
      await inbox.complete(
        transfer, arrivals: final.summarizedArrivals, missing: final.omissions(after: ending), text: text)
    } else if ending == .cancelledHere || ending == .cancelledBySender {
      await transfer.endCancelled(ending.reason)
    } else if final.missing.allSatisfy({ final.trouble(with: $0) == skipReason }) {
      await transfer.endCancelled(skipReason)
    } else {
      await transfer.fail(final.missing.lazy.compactMap(final.trouble).first ?? ending.reason)
    }
    return ending
  }

  /// Returns how the batch ended. If the ledger's deadline passes first, this function ends the batch.
  private func waitForEnding() async throws -> BatchLedger.Ending {
    while true {
      let isPaused: Bool = transfer.isPaused
      let (ending, deadline): (BatchLedger.Ending?, ContinuousClock.Instant?) = ledger.update { ledger in
        // A paused batch must not expire, so a pause counts as activity.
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

  /// Records that `size` bytes of a file have arrived, and returns the total for all files.
  @discardableResult
  private func setSize(_ size: Int64, of index: Int) -> Int64 {
    progress.withLock { progress in
      progress.total += size - (progress.sizes.updateValue(size, forKey: index) ?? 0)
      return progress.total
    }
  }
}
