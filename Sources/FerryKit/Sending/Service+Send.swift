import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

extension Service {
  private typealias Dispatch = @Sendable (_ number: Int, Destination) async throws -> Receipt

  private static let streamName: String = "stdin"
  private static let streamPieceBytes: Int = 256 << 10
  /// Most sends are over sooner, and are spared the cost of a control socket.
  private static let controlDelay: Duration = .milliseconds(150)

  /// Sends to every peer at once, and reports each outcome as an event.
  ///
  /// Throws only if nothing could be attempted, or the task is cancelled.
  package func send(_ payload: Payload, to peers: [PeerQuery]) async throws -> ExitStatus {
    guard !peers.isEmpty else { throw FerryError(.usage, "say where to send it, with --to PEER.") }
    parts.jobs.add {
      if (try? await Task.sleep(for: Self.controlDelay)) != nil { await self.openControlSocket() }
    }
    switch payload {
    case .paths(let paths, let name):
      let source: PathSource = try PathSource(paths, name: name)
      let resource: Resource = try await source.scan()
      return try await send(to: peers) { try await self.send(resource, from: source, to: $1) }
    case .text(let text):
      let resource: Resource = try await Resource.text(text).scanned()
      return try await send(to: peers) { try await self.delivery(of: resource, to: $1).run() }
    case .standardInput(let name):
      let input: Input = try Input.standard()
      let stream: SharedStream = SharedStream(readers: peers.count) {
        try await input.read(atMost: Self.streamPieceBytes)
      }
      return try await send(
        to: peers, afterEach: { stream.reader($0).leave() },
        { number, destination in
          let reader: SharedStream.Reader = stream.reader(number)
          let resource: Resource = try await Resource.bytes(reader, named: name ?? Self.streamName).scanned()
          var delivery: OutgoingTransfer = self.delivery(of: resource, to: destination)
          delivery.canRepeat = { !reader.hasBegun }
          return try await delivery.run()
        })
    }
  }

  private func send(
    to peers: [PeerQuery], afterEach: @escaping @Sendable (Int) -> Void = { _ in },
    _ dispatch: @escaping Dispatch
  ) async throws -> ExitStatus {
    let served: Watched<Set<DeviceID>> = Watched([])
    let statuses: [ExitStatus] = await withTaskGroup(of: ExitStatus?.self) { group in
      for (number, peer) in peers.enumerated() {
        group.addTask {
          defer { afterEach(number) }
          do {
            let destination: Destination = try await self.vouchedDestination(for: peer)
            // Two operands may name one device.
            guard served.update({ $0.insert(destination.device.id).inserted }) else { return nil }
            do {
              return try await dispatch(number, destination).isComplete ? .done : .partial
            } catch {
              return FerryError(error).status
            }
          } catch {
            if !Task.isCancelled { self.report(.failed(nil, reason: "\(error)")) }
            return FerryError(error).status
          }
        }
      }
      return await group.reduce(into: []) { if let status = $1 { $0.append(status) } }
    }
    if statuses.allSatisfy({ $0 == .done }) { return .done }
    try Task.checkCancellation()
    if statuses.contains(where: { $0 == .done || $0 == .partial }) { return .partial }
    return Set(statuses).count == 1 ? statuses[0] : .failed
  }

  /// A key that the user trusts, named in full, or has just confirmed by code.
  private func vouchedDestination(for peer: PeerQuery) async throws -> Destination {
    var destination: Destination = try await Resolver(parts).resolve(peer, timeout: parts.patience)
    try destination.checkNotBlocked()
    if destination.isPinned || destination.device.isTrusted { return destination }
    guard let prompter = parts.prompter, prompter.isAttended else {
      throw FerryError(
        .refused,
        "nothing was sent: \(destination.label) is not trusted. Run `ferry pair` on both devices, "
          + "or give its whole ID, as `ferry id` prints it there.")
    }
    destination.device = try await Pairing(parts, prompter: prompter).run(with: destination)
    return destination
  }

  private func delivery(of resource: Resource, to destination: Destination) -> OutgoingTransfer {
    var delivery: OutgoingTransfer = OutgoingTransfer(resource, to: destination, by: courier)
    delivery.patience = parts.patience
    return delivery
  }

  private func send(_ scanned: Resource, from source: PathSource, to destination: Destination) async throws
    -> Receipt
  {
    let seed: [UInt8]? = await warningOnFailure("this transfer cannot be resumed by a later command") {
      try await home.store.seed(forSending: source.key, named: scanned.name, to: destination.device)
    }
    var resource: Resource = scanned
    let id: ResourceID = seed.map { ResourceID(derivedFrom: $0) } ?? ResourceID()
    resource.id = id
    var delivery: OutgoingTransfer = delivery(of: resource, to: destination)
    delivery.rescan = {
      var resource: Resource = try await source.scan()
      resource.id = id
      return resource
    }
    let outcome: Result<Receipt, any Error>
    do {
      outcome = .success(try await delivery.run())
    } catch let error as NearbyError where error.code == .cancelled || error.code == .declined {
      outcome = .failure(error)
    }
    if let seed {
      await warningOnFailure("cannot note that \"\(scanned.name)\" is over") {
        try await home.store.forgetSend(seed: seed)
      }
    }
    return try outcome.get()
  }

  /// A home on a full disk must not keep the user from moving files off it.
  @discardableResult
  private func warningOnFailure<Result>(_ consequence: String, _ body: () async throws -> Result) async
    -> Result?
  {
    do {
      return try await body()
    } catch {
      report(.warning("\(consequence): \(error)"))
      return nil
    }
  }
}

extension Destination {
  func checkNotBlocked() throws(FerryError) {
    guard device.standing == .blocked else { return }
    throw FerryError(
      .refused, "\"\(device.name)\" is blocked on this device. `ferry forget \(device.id.short)` lifts that.")
  }
}
