import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyResources
import NearbyWire

/// The `Transport` to a wormhole client that is not a Ferry. Such a client has no key and cannot be
/// discovered, so the transport reaches only the one that has entered the code of `send --code`.
package final class ClientTransport: Transport {
  package let kind: DeviceID.Kind = .anonymous
  let connection = Locked<ClientConnection?>(nil)

  package init() {}

  package func prepare() {}
  package func rename(to name: String) {}
  package func discover(_ found: @escaping @Sendable (Sighting) -> Void) {}

  package func connect(to addresses: [String], expecting id: DeviceID?, for purpose: Purpose) throws
    -> any DeviceConnection
  {
    guard let connection = connection.withLock({ $0.take() }) else {
      throw FerryError(.failed, "only two Ferries can try again with one code. Send it again.")
    }
    return connection
  }
}

/// The connection to a wormhole client, over which a courier sends one item, once.
final class ClientConnection: DeviceConnection {
  let device: Device = Wormhole.client
  let address: String? = nil
  private let wormhole: Wormhole
  private let service: Service
  private let isOver = Watched(false)

  init(through wormhole: Wormhole, in service: Service) {
    self.wormhole = wormhole
    self.service = service
  }

  func send(
    _ items: [Resource], options: SendOptions, as attempt: Attempt,
    report: @escaping @Sendable ([ItemResult]) -> Void
  ) async throws {
    guard let item = items.first, let transfer = attempt.transfer(for: item.id) else { return }
    do {
      try await attempt.unlessAllWithdrawn { [self] in
        let receipt: Receipt = try await onBlockingThreads {
          try await send(item, limit: options.limit, as: transfer)
        }
        report([(item.id, .success(receipt))])
      }
    } catch {
      try wormhole.send(["error": "the sender stopped"])
      // A client takes one offer, so no failure may lead to a retry.
      guard FailureKind(error).isTransient, !(error is CancellationError) else { throw error }
      throw FerryError(error)
    }
  }

  func waitUntilOver() async { try? await isOver.wait { $0 } }

  func close() { isOver.set(true) }

  /// The call blocks.
  private func send(_ resource: Resource, limit: RateLimit?, as transfer: TrackedTransfer) async throws
    -> Receipt
  {
    if let text = resource.text {
      _ = try await offer(["message": text], acceptedBy: \.toText)
      return Receipt(bytes: Int64(text.utf8.count))
    }
    let settings: Settings = service.home.settings
    let item: ClientItem =
      if let tree = resource.tree { try ClientItem(tree) } else {
        try await ClientItem(spooling: resource, in: settings.state)
      }
    let transit = try Transit(settings: settings, outsideAddress: wormhole.mailbox.outsideAddress)
    try wormhole.send(["transit": transit.hints.json])
    let hints: TransitHints = try await offer(item.offer, acceptedBy: \.toFile)
    let stream: Transit.Stream = try await transit.connect(
      to: hints, key: try wormhole.transitKey, as: .sender)
    service.report(.notice("Connected to \(device.label) \(stream.route)."))
    var records = try RecordStream(on: stream.socket, key: try wormhole.transitKey, as: .sender)
    let digest: String = try await upload(item, over: &records, limit: limit, as: transfer)
    let confirmation = try ClientMessage(try await records.receive().withBytes { Array($0) })
    guard confirmation.ack == "ok", [nil, digest].contains(confirmation.sha256?.lowercased()) else {
      throw FerryError(.failed, "the other side did not confirm that it got the same bytes")
    }
    return Receipt(bytes: item.size, skipped: resource.leftOut + item.skipped)
  }

  /// Makes the offer, waits until the client's user has accepted, and returns the client's hints.
  private func offer(_ offer: JSONObject, acceptedBy verdict: (ClientMessage.Answer) -> String?) async throws
    -> TransitHints
  {
    try wormhole.send(["offer": offer])
    let (reply, hints): (ClientMessage, TransitHints) = try await wormhole.receiveFromClient {
      NearbyError(.declined, "the other side said \($0)")
    } _: {
      $0.answer == nil && $0.offer == nil ? nil : $0
    }
    guard reply.offer == nil else { throw FerryError(.failed, "the other side is sending too") }
    guard reply.answer.flatMap(verdict) == "ok" else {
      throw NearbyError(.declined, "the other side said no")
    }
    return hints
  }

  /// Sends all of the item, and returns its SHA-256.
  private func upload(
    _ item: ClientItem, over records: inout RecordStream, limit: RateLimit?, as transfer: TrackedTransfer
  ) async throws -> String {
    let hasher = try SHA256Hasher()
    let step = Int64(min(WormholeLimits.sentRecordBytes, limit?.chunkBytes ?? .max))
    var sent: Int64 = 0
    // wormhole-william waits for a record even if the file is empty.
    if item.length == 0 { try await records.send(Buffer(capacity: 0)) }
    while sent < item.length {
      try await transfer.waitWhilePaused()
      let piece = Buffer(capacity: Int(min(step, item.length - sent)))
      piece.count = try piece.withStorage(item.read)
      guard piece.count > 0 else { throw FerryError(.failed, "it ended before its stated size") }
      piece.withBytes(hasher.update)
      try await limit?.spend(piece.count)
      try await records.send(piece)
      sent += Int64(piece.count)
      transfer.advance(to: Int64(Int128(sent) * Int128(item.size) / Int128(item.length)))
    }
    return hexadecimal(hasher.finish())
  }
}
