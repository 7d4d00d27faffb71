import Nearby
import NearbyPlatform
import NearbyWire

/// Takes an accepted offer into the inbox exactly once. It must run on the blocking threads.
///
/// The order is the guarantee: stage, verify, flush, record `committing`, move into place, flush,
/// record `delivered`. Only then does the caller send the receipt.
struct Receiver: Sendable {
  let offer: OfferConversation
  let inbox: Inbox
  let options: ReceiveOptions
  let transfer: Transfer

  func run() async throws -> (Arrival, DeliveryReport) {
    let key: Journal.Key = inbox.key(for: offer)
    return try await inbox.claims.holding(key) {
      let known: Journal.Record? = try inbox.journal.record(for: key)
      // What was skipped may be wanted by now, so only a receipt for everything is repeated.
      if let known, known.version == offer.version, known.phase == .delivered, known.report.skippedCount == 0
      {
        let folder: Directory = try Directory(creating: inbox.path)
        let paths: [LocalPath] = offer.manifest.roots.compactMap {
          folder.earlierName(of: $0, in: offer.manifest)
        }
        .map { inbox.path.appending($0) }
        return (
          Arrival(paths: paths, bytes: offer.manifest.totalBytes, report: known.report, isRepeat: true),
          known.report
        )
      }
      let (area, record): (StagingArea, Journal.Record) = try resume(known, key) ?? begin(key)
      do {
        return try await receive(into: area, key: key, record: record)
      } catch {
        if isBeyondResuming(after: error, key: key) {
          area.discard()
          try? inbox.journal.forget(key)
        }
        throw error
      }
    }
  }

  /// For a transfer that was cancelled while its sender was away.
  func discardEarlierAttempts() async {
    let key: Journal.Key = inbox.key(for: offer)
    try? await onBlockingThreads {
      try await inbox.claims.holding(key) {
        guard let record = try inbox.journal.record(for: key), record.phase == .receiving else { return }
        try inbox.openStagingArea(named: record.area)?.discard()
        try inbox.journal.forget(key)
      }
    }
  }

  /// What an earlier attempt left. Files serve even if the source has changed since: each kept block is
  /// compared with the source as it is now, so one edit does not cost a whole folder's progress.
  private func resume(_ record: Journal.Record?, _ key: Journal.Key) throws -> (StagingArea, Journal.Record)?
  {
    guard let record, let area = try inbox.openStagingArea(named: record.area) else { return nil }
    if record.phase == .committing, record.version == offer.version { return (area, record) }
    guard record.phase == .receiving, offer.header.kind == .files else {
      area.discard()
      return nil
    }
    let renewed: Journal.Record = Journal.Record(version: offer.version, area: record.area)
    if record.version != offer.version { try inbox.journal.save(renewed, for: key) }
    return (area, renewed)
  }

  private func begin(_ key: Journal.Key) throws -> (StagingArea, Journal.Record) {
    let record: Journal.Record = Journal.Record(
      version: offer.version, area: StagingArea.newName(isResumable: true))
    try inbox.journal.save(record, for: key)
    return (try inbox.makeStagingArea(named: record.area), record)
  }

  private func isBeyondResuming(after error: any Error, key: Journal.Key) -> Bool {
    let code: NearbyError.Code = TransferFailure(error).error.code
    if transfer.isCancelled || code == .cancelled || code == .protocolViolation { return true }
    return offer.header.kind != .files && (try? inbox.journal.record(for: key))?.phase == .receiving
  }

  private func receive(
    into area: StagingArea, key: Journal.Key, record: Journal.Record
  ) async throws -> (Arrival, DeliveryReport) {
    var record: Journal.Record = record
    let client: ContentClient = ContentClient(offer, transfer: transfer)
    let isRecovering: Bool = record.phase == .committing
    var text: String?
    if !isRecovering {
      if offer.header.kind == .files {
        record.report = try await Assembly(offer.manifest, in: area, client: client, options: options).run()
      } else {
        text = try await stageStream(in: area, from: client)
      }
      try await client.reportProgress()
      try area.flush(entryCount: offer.manifest.count)
      // The point of no return: nothing from here on suspends or heeds a cancellation.
      try Task.checkCancellation()
      record.phase = .committing
      try inbox.journal.save(record, for: key)
    }
    var delivery: Commit = try Commit(from: area, options: options, report: record.report)
    let paths: [LocalPath] = try delivery.deliver(offer.manifest, isRecovering: isRecovering)
    record.phase = .delivered
    record.report = options.trustsSender ? delivery.report : delivery.report.withoutInboxContents
    // Should this fail, the staging area stays as the proof, and a repeated offer recovers from it.
    if (try? inbox.journal.save(record, for: key)) != nil { area.removeLeftovers() }
    let bytes: Int64 = offer.totalBytes ?? client.heldBytes
    return (Arrival(paths: paths, bytes: bytes, report: delivery.report, text: text), record.report)
  }

  /// Returns the stream's text, if it is one.
  private func stageStream(in area: StagingArea, from client: ContentClient) async throws -> String? {
    var writer: FileWriter = FileWriter(
      try area.folder.createFile(StagingArea.name(ofRoot: 0)), isSparse: false)
    var text: [UInt8] = []
    try await client.advance(by: 0)
    try await client.fetchStream { chunk in
      try chunk.withBytes(of: chunk.range) { bytes in
        try writer.write(bytes, at: chunk.range.lowerBound)
        if offer.header.kind == .text { text += bytes }
      }
    }
    return offer.header.kind == .text ? String(decoding: text, as: UTF8.self) : nil
  }
}
