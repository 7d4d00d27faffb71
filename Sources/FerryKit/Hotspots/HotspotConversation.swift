import FerryHome
import FerryHotspot
import Nearby
import NearbyPlatform

/// Runs one `HotspotAgreement` over a connection to a trusted device, and carries out its effects.
///
/// `BluetoothRoute` runs the sender's side and `InvitationRouter` the receiver's. The hotspot lasts only as long
/// as the connection, so when either device finishes, fails or is killed, the other puts its Wi-Fi back too.
final class HotspotConversation: Sendable {
  /// What a conversation needs from its service.
  struct Parts: Sendable {
    let home: Home
    let node: Node
    let consent: WiFiConsent
    let report: @Sendable (Event) -> Void
  }

  private struct State {
    var agreement: HotspotAgreement
    /// The network that the card was on when consent was given.
    var network: WiFiCard.Network?
    var loan: WiFiLoan?
    /// The task that hosts or joins.
    var radio: Task<Void, Never>?
  }

  /// The address at which to dial the other device, while both are on the hotspot.
  let address = Watched<String?>(nil)
  /// The side whose consent is awaited, if any.
  let undecided = Watched<HotspotAgreement.Side?>(nil)
  private let connection: NativeConnection
  private let parts: Parts
  private let device: Device
  private let state: Locked<State>
  private let inputs = Watched<[HotspotAgreement.Input]>([])
  private let steps = TaskQueue()

  init(on connection: NativeConnection, as side: HotspotAgreement.Side, parts: Parts) {
    self.connection = connection
    self.parts = parts
    device = parts.home.store.device(connection.peer)
    state = Locked(
      State(agreement: HotspotAgreement(as: side, claimsFirst: parts.home.id < connection.peer.id)))
  }

  /// Runs until the agreement ends or the task is cancelled, puts the Wi-Fi back, and returns why it ended.
  func run() async -> HotspotAgreement.Failure {
    step(inspect)
    step(readMessages)
    step(awaitDistrust)
    let failure: HotspotAgreement.Failure? = try? await converse()
    connection.close()
    await steps.stop()
    await stopRadio()
    let (loan, hasTouchedWiFi): (WiFiLoan?, Bool) = state.withLock {
      ($0.loan.take(), $0.agreement.hasTouchedWiFi)
    }
    await loan?.end(rejoining: hasTouchedWiFi)
    if hasTouchedWiFi { parts.report(.notice("The hotspot with \(device.label) has ended.")) }
    return failure ?? HotspotAgreement.Failure(cause: "it was interrupted")
  }

  private func converse() async throws -> HotspotAgreement.Failure {
    while true {
      let next: HotspotAgreement.Input? = try await within(
        address.value == nil ? HotspotLimits.silenceTime : nil
      ) {
        [inputs] in try await inputs.take { $0.isEmpty ? nil : $0.removeFirst() }
      }
      let input: HotspotAgreement.Input =
        next ?? .refuse(cause: "the other device did not answer", isDeclined: false)
      let effects: [HotspotAgreement.Effect] = state.withLock { $0.agreement.handle(input) }
      undecided.set(state.withLock { $0.agreement.undecided })
      for effect in effects {
        switch effect {
        // If sending fails, `readMessages` reports the lost connection.
        case .send(let message): try? await connection.sendMessage(message.text)
        case .ask: step(ask)
        case .claim: step(claim)
        case .start(let plan, let role): start(plan, as: role)
        case .stop: await stopRadio()
        case .ready(let remote): step { try await self.use(hotspotTo: remote) }
        case .end(let failure): return failure
        }
      }
    }
  }

  /// Runs `body` beside the conversation, and passes its result or its error to the agreement.
  private func step(_ body: @escaping @Sendable () async throws -> HotspotAgreement.Input) {
    steps.add { [self] in
      do {
        post(try await body())
      } catch {
        post(.refuse(cause: "\(error)", isDeclined: false))
      }
    }
  }

  private func post(_ input: HotspotAgreement.Input) { inputs.update { $0.append(input) } }

  // MARK: Steps

  @Sendable private func readMessages() async -> HotspotAgreement.Input {
    // An agreement takes about a dozen messages.
    var allowed: Int = 64
    await connection.receiveMessages { text in
      allowed -= 1
      guard allowed >= 0, let message = HotspotMessage(text) else { return false }
      post(.received(message))
      return true
    }
    return .disconnected
  }

  @Sendable private func awaitDistrust() async throws -> HotspotAgreement.Input {
    let store: Store = parts.home.store
    for await _ in store.changes where !store.device(connection.peer).isTrusted { break }
    return .refuse(cause: "the devices are no longer paired", isDeclined: false)
  }

  @Sendable private func inspect() async throws -> HotspotAgreement.Input {
    guard device.isTrusted else { return .refuse(cause: "the devices are not paired", isDeclined: false) }
    guard parts.consent.setting != .off else {
      return .refuse(cause: "the setting `direct` is off", isDeclined: false)
    }
    let card: WiFiCard = try await .find(among: parts.home.settings.interfaces)
    state.withLock { $0.network = card.network }
    return .inspected(
      HotspotMessage.Radio(
        canHost: card.hostingProblem == nil, hasFiveGHz: card.hasFiveGHz, nonce: .random(in: 0 ... .max)))
  }

  @Sendable private func ask() async throws -> HotspotAgreement.Input {
    guard let network = state.withLock({ $0.network }) else { return .consented }
    return switch try await parts.consent.ask(toLeave: network.name, for: device) {
    case true?: .consented
    case false?: .refuse(cause: "the user keeps the Wi-Fi on its network", isDeclined: true)
    case nil:
      .refuse(
        cause: "the Wi-Fi may not leave its network until `ferry hotspot allow` is run", isDeclined: false)
    }
  }

  @Sendable private func claim() async throws -> HotspotAgreement.Input {
    let loan = try await WiFiLoan(under: parts.home.settings)
    let agreed: WiFiCard.Network? = state.withLock { state in
      state.loan = loan
      return state.network
    }
    // Consent to leave one network, or none, does not cover a network that the card has joined since.
    guard loan.card.network == nil || loan.card.network == agreed || parts.consent.setting == .auto else {
      return .refuse(cause: "the Wi-Fi has just joined another network", isDeclined: false)
    }
    return .claimed
  }

  /// Publishes the other device's address on the hotspot, and returns if the hotspot goes unused.
  private func use(hotspotTo remote: String) async throws -> HotspotAgreement.Input {
    guard let card = state.withLock({ $0.loan?.card }), let parsed = try? Address(ferry: remote),
      SocketAddress(numeric: parsed.host, port: parsed.port)?.needsZone == true, !parsed.host.contains("%")
    else { throw FerryError(.failed, "the other device gave an address that is not on the hotspot") }
    parts.report(.notice("On a hotspot with \(device.label)."))
    address.set(Address(host: "\(parsed.host)%\(card.interface)", port: parsed.port).description)
    try await card.waitUntilIdle(for: HotspotLimits.transferIdleTime)
    return .refuse(cause: "the hotspot carried nothing", isDeclined: false)
  }

  // MARK: The radio

  private func start(_ plan: Int, as role: Hotspot.Role) {
    let task = Task {
      do {
        try await hold(plan, as: role)
      } catch {
        post(.down(plan: plan, cause: "\(error)"))
      }
    }
    state.withLock { $0.radio = task }
  }

  private func hold(_ plan: Int, as role: Hotspot.Role) async throws {
    let (loan, nonces): (WiFiLoan?, [UInt64]) = state.withLock { ($0.loan, $0.agreement.nonces) }
    guard let loan, let secret = connection.session.pairSecret(with: connection.peer) else {
      throw FerryError(.failed, "the two devices share no secret")
    }
    try await Hotspot(HotspotKey(sharing: secret, nonces: nonces), as: role, using: loan).run { [self] in
      guard var own = loan.card.addresses.first(where: \.needsZone) else {
        throw FerryError(.failed, "the Wi-Fi card has no IPv6 address. Check that IPv6 is not turned off.")
      }
      own.zone = 0
      // A sender need not listen, and its port is never dialled.
      let port: UInt16 = parts.node.port ?? Settings.defaultPort
      post(.up(plan: plan, address: Address(host: own.host, port: port).description))
      try await untilCancelled()
    }
  }

  private func stopRadio() async {
    let task: Task<Void, Never>? = state.withLock { $0.radio.take() }
    task?.cancel()
    await task?.value
  }
}
