import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// Implements `ferry send`: sends one payload to several devices at once, while the user waits.
///
/// `Service` calls this type, which runs an `AttendedSend` for each device. Nothing is sent to a device
/// unless it is trusted, was given by its full key, or is paired first.
struct DirectSend: Sendable {
  private static let streamPieceBytes: Int = 256 << 10

  let service: Service

  /// Sends the payload, reports each device's outcome as an event, and returns the combined exit status.
  /// Throws only if nothing could be attempted or the task is cancelled.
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

  /// Resolves each peer and calls `sendOne` for it, concurrently. `afterEach` gets the peer's index in every
  /// case.
  private func send(
    to peers: [PeerQuery], afterEach: @escaping @Sendable (Int) -> Void = { _ in },
    _ sendOne: @escaping @Sendable (_ number: Int, Destination) async throws -> Receipt
  ) async throws -> ExitStatus {
    let served = Watched<Set<DeviceID>>([])
    return try await ExitStatus.combining(Array(peers.enumerated())) { number, peer in
      defer { afterEach(number) }
      let destination: Destination
      do {
        destination = try await verifiedDestination(for: peer)
      } catch {
        if !Task.isCancelled { service.report(.failed(nil, reason: "\(error)")) }
        throw error
      }
      // Two operands may name the same device, which gets the payload only once.
      guard served.update({ $0.insert(destination.device.id).inserted }) else { return nil }
      return try await sendOne(number, destination).isComplete ? .done : .partial
    }
  }

  /// Resolves a peer to a device that the user trusts or gave by its full key. Any other device must be
  /// paired first, and is refused if no user can confirm the code.
  private func verifiedDestination(for peer: PeerQuery) async throws -> Destination {
    var destination: Destination = try await service.resolver.resolve(peer, timeout: service.patience)
    try destination.checkNotBlocked()
    try await service.directory.transport(for: destination.device.id.kind).prepare()
    if destination.isApproved { return destination }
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
    do {
      try source.options.check(for: destination)
    } catch {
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
