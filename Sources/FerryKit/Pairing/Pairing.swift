import FerryHome
import Nearby
import NearbyPlatform

/// One user's try at pairing. It sends a request to the chosen device, and at the same time answers a request
/// from that device if such a request comes first. `Service` creates a new instance for each try.
///
/// Incoming requests reach whichever command of this home listens, so they are answered through that
/// command's control socket. Only one of the two directions ever shows a code.
final class Pairing: Sendable {
  /// The progress of this device's own request to pair.
  private enum Outbound: Equatable {
    /// The user has not chosen a device yet, so a request from any device is answered.
    case open
    case dialling
    case connected(DeviceID)
  }

  /// The other device as it is stored after the pairing, and as it was known before.
  private typealias Outcome = (paired: Device, before: Device)

  /// Another device's request to pair, and the command that holds the request.
  private struct Inbound: Sendable {
    let request: PairingRequest
    let endpoint: ControlEndpoint
  }

  private struct State {
    var outbound: Outbound
    /// Tests whether a device is the device that the user named. That device's request is answered if this
    /// device's own request cannot connect.
    var isWanted: @Sendable (Device) -> Bool = { _ in true }
    var inbound: [Inbound] = []
    /// Whether the incoming request, rather than the outgoing request, gets to compare a code. It is nil
    /// until either is ready.
    var isInboundChosen: Bool?
  }

  /// How long to wait before advising the user to run `ferry pair` on the other device. A terminal there
  /// usually takes up the request sooner.
  private static let silentWait: Duration = .milliseconds(500)

  private let home: Home
  private let resolver: Resolver
  private let connections: Connections
  private let prompter: any Prompter
  private let patience: Duration
  /// The name of this command's control socket, or nil if this command has no socket.
  private let ownSocket: [UInt8]?
  private let report: @Sendable (Event) -> Void
  private let state = Watched<State>(State(outbound: .open))

  init(
    home: Home, resolver: Resolver, connections: Connections, prompter: any Prompter, patience: Duration,
    ownSocket: [UInt8]?, report: @escaping @Sendable (Event) -> Void
  ) {
    self.home = home
    self.resolver = resolver
    self.connections = connections
    self.prompter = prompter
    self.patience = patience
    self.ownSocket = ownSocket
    self.report = report
  }

  var isAttended: Bool { prompter.isAttended }

  /// Pairs with a device that has been found already.
  func pair(with destination: Destination) async throws -> Device {
    state.update {
      $0.outbound = .dialling
      $0.isWanted = { $0.id == destination.device.id }
    }
    return try await run(revealing: false) { destination }
  }

  /// Pairs with the device that `query` names. If `query` is nil, it pairs with the device that `choose`
  /// returns, or with the first device that asks.
  func pair(with query: PeerQuery?, choosing choose: (@Sendable () async throws -> PeerQuery)?) async throws
    -> Device
  {
    if let query { select(query) }
    return try await run(revealing: query == nil && !home.settings.hidden) { [self] in
      var chosen: PeerQuery? = query
      if chosen == nil { chosen = try await choose?() }
      guard let chosen else { try await untilCancelled() }
      select(chosen)
      let destination: Destination = try await resolver.resolve(
        chosen, timeout: patience)
      state.update { $0.isWanted = { $0.id == destination.device.id } }
      return destination
    }
  }

  /// Records which device the user has chosen, so that requests from other devices are ignored.
  private func select(_ query: PeerQuery) {
    state.update { state in
      state.outbound = .dialling
      state.isWanted = { device in
        switch query.form {
        case .pinned(let id, _): device.id == id
        case .picked(let sighting): device.id == sighting.device.id
        case .word(let word): device.isNamed(word) || device.id.starts(with: word)
        case .prefixed: false
        }
      }
    }
  }

  /// Races the outgoing request against the incoming requests, and then runs the follow-up. `revealing` makes
  /// this device visible to everyone meanwhile.
  private func run(revealing: Bool, _ find: @escaping @Sendable () async throws -> Destination) async throws
    -> Device
  {
    let outcome: Outcome = try await alongside(
      { await self.watchRequests(revealing: revealing) },
      do: {
        try await race({ try await self.ask(find) }, answer)
      })
    return await PairingFollowUp(home: home, prompter: prompter, report: report).setUp(
      outcome.paired, whoWas: outcome.before)
  }

  // MARK: Asking

  /// Sends this device's request to the device that `find` returns. If an incoming request is chosen first,
  /// the call waits until it is cancelled.
  private func ask(_ find: @escaping @Sendable () async throws -> Destination) async throws -> Outcome {
    let outcome = Watched<Outcome?>(nil)
    do {
      try await race(
        { outcome.set(try await self.invite(try await find())) },
        { try await self.state.wait { $0.isInboundChosen == true } })
    } catch {
      if state.value.isInboundChosen != true { throw error }
    }
    return try await outcome.first { $0 }
  }

  private func invite(_ destination: Destination) async throws -> Outcome {
    try destination.checkNotBlocked()
    let connection: NativeConnection = try await connections.connectToFerry(
      destination, for: .pair, patience: patience)
    defer { connection.close() }
    let conversation = PairingConversation(connection, home: home, directory: connections.directory)
    state.update { $0.outbound = .connected(conversation.device.id) }
    return try await alongside(conversation.listen) {
      try await alongside {
        try await Task.sleep(for: Self.silentWait)
        self.report(.notice("Waiting for \(conversation.device.label). Run `ferry pair` there."))
      } do: {
        try await conversation.waitUntilAttended()
      }
      guard choose(inbound: false) else { try await untilCancelled() }
      let device: Device = conversation.device
      let paired: Device = try await conversation.compare {
        await self.prompter.confirm(code: $0, with: device)
      }
      report(.paired(paired))
      return (paired, device)
    }
  }

  // MARK: Answering

  /// Waits for a suitable incoming request, and compares a code with its device. If the outgoing request is
  /// chosen first, the call waits until it is cancelled.
  @Sendable private func answer() async throws -> Outcome {
    let inbound: Inbound = try await race(
      { try await self.state.first { self.request(in: $0, isOverdue: false) } },
      {
        try await self.state.wait { $0.outbound != .open && !$0.inbound.isEmpty }
        try await Task.sleep(for: KitLimits.crossedPairingWait)
        return try await self.state.first { self.request(in: $0, isOverdue: true) }
      })
    guard choose(inbound: true) else { try await untilCancelled() }
    let device: Device = inbound.request.device
    let paired: Device = try await inbound.endpoint.compareCode(.attendPairing(request: inbound.request.id)) {
      await self.prompter.confirm(code: $0, with: device)
    }
    try await home.store.reload()
    // The command that held the request has reported the pairing itself, so this command must not report it
    // twice.
    if inbound.endpoint.name != ownSocket { report(.paired(paired)) }
    return (paired, device)
  }

  /// Returns the incoming request to answer, if any. `isOverdue` means that this device's own request has had
  /// enough time to connect. When two devices ask each other, the request of the device with the lower ID is
  /// used.
  private func request(in state: State, isOverdue: Bool) -> Inbound? {
    state.inbound.first { inbound in
      let device: Device = inbound.request.device
      switch state.outbound {
      case .open: return true
      case .dialling: return isOverdue && state.isWanted(device)
      case .connected(let id): return id == device.id && id.text < home.id.description
      }
    }
  }

  /// Claims the code comparison for one direction. Returns false if the other direction has claimed it
  /// already.
  private func choose(inbound: Bool) -> Bool {
    state.update { state in
      state.isInboundChosen = state.isInboundChosen ?? inbound
      return state.isInboundChosen == inbound
    }
  }

  /// Copies the waiting requests of every running command into `state`, until cancelled.
  private func watchRequests(revealing: Bool) async {
    let endpoints: [ControlEndpoint] = (try? await ControlEndpoint.all(in: home)) ?? []
    await withDiscardingTaskGroup { group in
      for endpoint in endpoints {
        group.addTask {
          try? await endpoint.watchPairing(revealing: revealing) { requests in
            self.state.update { state in
              state.inbound.removeAll { $0.endpoint.name == endpoint.name }
              state.inbound += requests.map { Inbound(request: $0, endpoint: endpoint) }
            }
          }
        }
      }
    }
  }
}
