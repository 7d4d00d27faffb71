import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyResources
import NearbyWire

/// Receives the one text, file or folder of a wormhole client that is not a Ferry. The offer passes the same
/// admission and commit as any other, and the client is answered only once the item is in the inbox.
///
/// The client learns this device's addresses only after the user has accepted.
struct ClientReceiver: Sendable {
  let wormhole: Wormhole
  let inbox: InboxService
  let service: Service

  /// Throws if the offer was not admitted. From then on, the outcome is that of the transfer.
  func run() async throws {
    let offer: ClientOffer
    let hints: TransitHints
    let transfer: TrackedTransfer
    do {
      (offer, hints) = try await readOffer()
      transfer = try await admit(offer)
    } catch {
      try wormhole.send(["error": "transfer rejected"])
      throw error
    }
    do {
      let arrival: Arrival = try await interruptible {
        try await onBlockingThreads { try await receive(offer, from: hints, as: transfer) }
      } by: {
        try await transfer.waitUntilCancelled()
        return NearbyError(.cancelled, "it was cancelled on this device")
      }
      let text: String? = if case .text(let text) = offer.content { text } else { nil }
      await inbox.complete(transfer, arrivals: [arrival], text: text)
    } catch {
      // The cause stays here, because it may name this machine's paths.
      try wormhole.send(["error": "the receiver could not take it"])
      switch (error as? NearbyError)?.code {
      case .cancelled: await transfer.endCancelled("\(error)")
      case .noSpace: await transfer.fail("the inbox lacks the space. Free some, then have it sent again")
      default:
        await transfer.fail(error is CancellationError ? "Ferry stopped before it arrived" : "\(error)")
      }
    }
  }

  private func readOffer() async throws -> (ClientOffer, TransitHints) {
    let first: (value: ClientMessage.Offer, hints: TransitHints)? = try await within(WormholeLimits.stepTime)
    {
      try await wormhole.receiveFromClient(orFail: Self.withdrawal) { $0.offer }
    }
    guard let first else { throw FerryError(.failed, "the other side offers nothing. Is it receiving too?") }
    return (try ClientOffer(first.value), first.hints)
  }

  private func admit(_ offer: ClientOffer) async throws -> TrackedTransfer {
    var entry = OfferedEntry(path: LocalPath(bytes: offer.name), size: offer.size)
    if case .folder = offer.content { entry = OfferedEntry(path: entry.path, size: 0, kind: .folder) }
    let incoming = IncomingOffer(
      sender: Wormhole.client, name: printable(offer.name), totalBytes: offer.size,
      entries: OfferedEntries([entry]))
    guard inbox.mode != .standardOutput else {
      throw FerryError(
        .refused, "the sender is not a Ferry, which --stdout needs. Receive it without --stdout.")
    }
    return try await interruptible {
      do {
        return try await inbox.admit(incoming)
      } catch is FerryError {
        throw FerryError(.refused, "nothing was received.")
      }
    } by: {
      try await wormhole.receiveFromClient(orFail: Self.withdrawal) { _ -> FerryError? in nil }.value
    }
  }

  private static func withdrawal(_ words: String) -> FerryError {
    FerryError(.failed, "the sender gave up: \(words)")
  }

  /// Stages and commits the item, and confirms it to the client. The call blocks.
  private func receive(_ offer: ClientOffer, from hints: TransitHints, as transfer: TrackedTransfer)
    async throws
    -> Arrival
  {
    let options: ReceiveOptions = inbox.options(for: transfer)
    var space: Int64 = offer.size
    if case .folder = offer.content { space += offer.transitBytes }
    let series = try FileSeries(
      bytes: space, name: transfer.status.name, into: try await inbox.inbox(for: Wormhole.client))
    defer { series.end() }
    switch offer.content {
    case .text(let text):
      let file: StagedFile = try series.stageFile(at: try RelativePath(offer.name), modified: nil)
      try Array(text.utf8).withUnsafeBytes(file.append)
      transfer.advance(to: offer.size)
      let arrival: Arrival = try file.commit(options: options)
      try wormhole.send(["answer": ["message_ack": "ok"] as JSONObject])
      return arrival
    case .file:
      let file: StagedFile = try series.stageFile(at: try RelativePath(offer.name), modified: nil)
      return try await download(offer, from: hints, as: transfer, to: file.append) {
        try file.commit(options: options)
      }
    case .folder(_, let files):
      let archive = try StagedArchive(in: series)
      return try await download(offer, from: hints, as: transfer, to: archive.append) {
        let folder = try ZipFolder(
          named: offer.name, archiveBytes: archive.size, offered: (offer.size, files)
        ) {
          offset, count in
          try [UInt8](unsafeUninitializedCapacity: count) { bytes, filled in
            filled = try archive.read(
              into: UnsafeMutableRawBufferPointer(start: bytes.baseAddress, count: count), at: offset)
          }
        }
        return try archive.commit(folder.manifest, options: options, unpack: folder.unpack)
      }
    }
  }

  /// Accepts the offer, passes its bytes to `append`, calls `commit`, and then sends the confirmation.
  private func download(
    _ offer: ClientOffer, from hints: TransitHints, as transfer: TrackedTransfer,
    to append: StagedArchive.Write,
    commit: () throws -> Arrival
  ) async throws -> Arrival {
    let transit = try Transit(
      settings: service.home.settings, outsideAddress: wormhole.mailbox.outsideAddress)
    try wormhole.send(["transit": transit.hints.json])
    try wormhole.send(["answer": ["file_ack": "ok"] as JSONObject])
    let stream: Transit.Stream = try await transit.connect(
      to: hints, key: try wormhole.transitKey, as: .receiver)
    service.report(.notice("Connected to \(Wormhole.client.label) \(stream.route)."))
    var records = try RecordStream(on: stream.socket, key: try wormhole.transitKey, as: .receiver)
    let hasher = try SHA256Hasher()
    var received: Int64 = 0
    while received < offer.transitBytes {
      try await transfer.waitWhilePaused()
      let piece: Buffer = try await records.receive()
      received += Int64(piece.count)
      guard received <= offer.transitBytes else { throw FerryError(.failed, "it is longer than was offered") }
      piece.withBytes(hasher.update)
      try piece.withBytes { try append($0) }
      transfer.advance(to: Int64(Int128(received) * Int128(offer.size) / Int128(offer.transitBytes)))
    }
    let arrival: Arrival = try commit()
    // The item has arrived, whether or not the client hears of it.
    let confirmation: JSONObject = ["ack": "ok", "sha256": hexadecimal(hasher.finish())]
    try? await records.send(Buffer(copying: confirmation.bytes))
    await records.linger()
    return arrival
  }
}
