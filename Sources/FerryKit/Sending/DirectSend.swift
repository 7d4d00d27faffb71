import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// `ferry send`: one payload to several devices at once, while the user waits.
struct DirectSend: Sendable {
  private static let streamPieceBytes: Int = 256 << 10

  let service: Service

  /// Reports each outcome as an event. Throws only if nothing could be attempted, or the task is cancelled.
  func send(_ payload: Payload, to peers: [PeerQuery]) async throws -> ExitStatus {
    guard !peers.isEmpty else { throw FerryError(.usage, "say where to send it, with --to PEER.") }
    switch payload {
    case .paths(let paths, let name, let options):
      let source = try PathSource(paths, name: name, options: options)
      let resource: Resource = try await source.scan()
      for warning in resource.warnings { service.report(.warning(warning)) }
      return try await send(to: peers) { try await send(resource, from: source, to: $1) }
    case .text(let text):
      let resource = try await Resource.text(text).scanned()
      return try await send(to: peers) { try await AttendedSend(resource, to: $1, in: service).run() }
    case .stream(let input, let name):
      let stream = SharedStream(readers: peers.count) {
        try await input.read(atMost: Self.streamPieceBytes)
      }
      return try await send(
        to: peers, afterEach: { stream.reader($0).leave() },
        { number, destination in
          let reader: SharedStream.Reader = stream.reader(number)
          return try await AttendedSend(.bytes(reader, named: name), to: destination, in: service) {
            !reader.hasBegun
          }.run()
        })
    }
  }

  private func send(
    to peers: [PeerQuery], afterEach: @escaping @Sendable (Int) -> Void = { _ in },
    _ sendOne: @escaping @Sendable (_ number: Int, Destination) async throws -> Receipt
  ) async throws -> ExitStatus {
    let served = Watched<Set<DeviceID>>([])
    return try await ExitStatus.combining(Array(peers.enumerated())) { number, peer in
      defer { afterEach(number) }
      let destination: Destination
      do {
        destination = try await vouchedDestination(for: peer)
      } catch {
        if !Task.isCancelled { service.report(.failed(nil, reason: "\(error)")) }
        throw error
      }
      // Two operands may name one device.
      guard served.update({ $0.insert(destination.device.id).inserted }) else { return nil }
      return try await sendOne(number, destination).isComplete ? .done : .partial
    }
  }

  /// A key that the user trusts, named in full, or has just confirmed by code.
  private func vouchedDestination(for peer: PeerQuery) async throws -> Destination {
    var destination: Destination = try await service.resolver.resolve(peer, timeout: service.patience)
    try destination.checkNotBlocked()
    try await service.directory.transport(for: destination.device.id.kind).prepare()
    if destination.isVouchedFor { return destination }
    guard let pairing = service.pairing(), pairing.isAttended else {
      throw FerryError(
        .refused,
        "nothing was sent: \(destination.label) is not trusted. Run `ferry pair` on both devices, "
          + "or give its whole ID, as `ferry id` prints it there.")
    }
    destination.device = try await pairing.pair(with: destination)
    return destination
  }

  private func send(_ resource: Resource, from source: PathSource, to destination: Destination) async throws
    -> Receipt
  {
    do { try source.options.check(for: destination) } catch {
      service.report(.failed(nil, reason: "\(error)"))
      throw error
    }
    let receipt: Receipt = try await AttendedSend(resource, from: source, to: destination, in: service).run()
    if let advice = source.options.advice(after: receipt, from: destination.device) {
      service.report(.notice(advice))
    }
    return receipt
  }
}

extension ExitStatus {
  /// Does `work` for every device at once, and gives the status of the whole. A nil status does not count.
  package static func combining<Item: Sendable>(
    _ items: [Item], _ work: @escaping @Sendable (Item) async throws -> ExitStatus?
  ) async throws -> ExitStatus {
    let statuses: Set<ExitStatus> = await withTaskGroup(of: ExitStatus?.self) { group in
      for item in items {
        group.addTask { do { return try await work(item) } catch { return FerryError(error).status } }
      }
      return await group.reduce(into: []) { if let status = $1 { $0.insert(status) } }
    }
    if statuses.isSubset(of: [.done]) { return .done }
    try Task.checkCancellation()
    if !statuses.isDisjoint(with: [.done, .partial]) { return .partial }
    return statuses.count == 1 ? statuses.first ?? .failed : .failed
  }
}
