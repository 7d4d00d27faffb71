/// One device's side of agreeing on a hotspot: who hosts, on which band, and when each may touch its Wi-Fi.
///
/// It does no I/O and reads no clock: `HotspotConversation` feeds it inputs and carries out its effects. It never
/// asks for a network before both devices are willing and have claimed their cards, and does nothing after `end`.
package struct HotspotAgreement: Sendable {
  package enum Side: Sendable { case sender, receiver }

  /// One way to make the hotspot. Both devices derive the same list of plans, and try them in order.
  package struct Plan: Equatable, Sendable {
    package let host: Side
    package let band: Hotspot.Band
  }

  /// Why there is no hotspot, or none any more.
  package struct Failure: Error, Equatable, Sendable {
    package let cause: String
    /// Whether the cause is on the other device, which worded it.
    package let isRemote: Bool
    /// Whether a user declined or the Wi-Fi was disturbed, so that another try should not follow soon.
    package let isCostly: Bool

    package init(cause: String, isRemote: Bool = false, isCostly: Bool = false) {
      self.cause = cause
      self.isRemote = isRemote
      self.isCostly = isCostly
    }
  }

  package enum Input: Equatable, Sendable {
    case inspected(HotspotMessage.Radio)
    case consented
    case claimed
    case up(plan: Int, address: String)
    case down(plan: Int, cause: String)
    /// This device cannot or will not go on.
    case refuse(cause: String, isDeclined: Bool)
    case received(HotspotMessage)
    case disconnected
  }

  package enum Effect: Equatable, Sendable {
    case send(HotspotMessage)
    /// Gets consent, if any is needed, and answers with `consented` or `refuse`.
    case ask
    /// Takes the card for this agreement alone, and answers with `claimed` or `refuse`.
    case claim
    /// Hosts or joins, in place of any earlier network, and answers with `up` and later `down`.
    case start(plan: Int, Hotspot.Role)
    /// Takes down the network of a plan that has failed.
    case stop
    /// Both devices are on the hotspot, and the other listens at `address`.
    case ready(address: String)
    /// The agreement is over, and the Wi-Fi must be put back.
    case end(Failure)
  }

  /// How far one device has come.
  private struct Progress {
    var radio: HotspotMessage.Radio?
    var isWilling: Bool = false
    var hasClaimed: Bool = false
    /// The device's address on the current plan's network, once it is on it.
    var address: String?
  }

  private enum Stage { case comparing, asking, claiming, awaitingPlan, starting, ready, over }

  /// Whether this device has asked for a network, and so may have left its own.
  package private(set) var hasTouchedWiFi: Bool = false
  private let side: Side
  private let claimsFirst: Bool
  private var own = Progress()
  private var other = Progress()
  private var stage: Stage = .comparing
  private var plan: Int = 0

  /// Exactly one of the two devices must have `claimsFirst`, whichever of them sends. If each proposes a hotspot
  /// at the same moment, one proposal then gets both cards, instead of each getting one.
  package init(as side: Side, claimsFirst: Bool) {
    self.side = side
    self.claimsFirst = claimsFirst
  }

  /// The two devices' shares of the hotspot's key.
  package var nonces: [UInt64] { [own.radio, other.radio].compactMap { $0?.nonce } }

  /// The side whose consent is awaited, or nil if none is. This device's own comes first.
  package var undecided: Side? {
    guard stage == .asking else { return nil }
    if !own.isWilling { return side }
    return other.isWilling ? nil : side == .sender ? .receiver : .sender
  }

  /// The plans, best first. The receiver hosts if it can, and 5 GHz is faster but often not allowed.
  package var plans: [Plan] {
    guard let mine = own.radio, let theirs = other.radio else { return [] }
    let bands: [Hotspot.Band] = mine.hasFiveGHz && theirs.hasFiveGHz ? [.fiveGHz, .twoGHz] : [.twoGHz]
    return [Side.receiver, .sender].filter { ($0 == side ? mine : theirs).canHost }
      .flatMap { host in bands.map { Plan(host: host, band: $0) } }
  }

  package mutating func handle(_ input: Input) -> [Effect] {
    guard stage != .over else { return [] }
    var effects: [Effect] = note(input)
    while let next = advance() { effects += next }
    return effects
  }

  private mutating func note(_ input: Input) -> [Effect] {
    switch input {
    case .inspected(let radio):
      own.radio = radio
      return [.send(.radio(card: radio))]
    case .consented:
      own.isWilling = true
      return [.send(.willing)]
    case .claimed:
      own.hasClaimed = true
      return [.send(.claimed)]
    case .up(plan, let address):
      own.address = address
      return [.send(.up(plan: plan, address: address))]
    case .down(plan, let cause):
      return [.send(.failed(plan: plan, cause: cause))] + abandonPlan(cause, isRemote: false)
    case .up, .down:
      return []
    case .refuse(let cause, let isDeclined):
      return [.send(.refused(cause: cause, isDeclined: isDeclined))] + end(cause, isDeclined: isDeclined)
    case .received(let message):
      return receive(message)
    case .disconnected:
      return end("the Bluetooth connection was lost")
    }
  }

  private mutating func receive(_ message: HotspotMessage) -> [Effect] {
    let isTrying: Bool = [.awaitingPlan, .starting, .ready].contains(stage)
    switch message {
    case .radio(let radio) where other.radio == nil: other.radio = radio
    case .willing: other.isWilling = true
    case .claimed: other.hasClaimed = true
    case .up(plan, let address) where isTrying: other.address = address
    case .failed(plan, let cause) where isTrying: return abandonPlan(cause, isRemote: true)
    // News of a plan that this device has abandoned already.
    case .up(..<plan, _), .failed(..<plan, _): break
    case .refused(let cause, let isDeclined): return end(cause, isRemote: true, isDeclined: isDeclined)
    case .radio, .up, .failed: return end("the other device broke the protocol")
    }
    return []
  }

  /// Moves to the next stage if the time for it has come, and returns what that takes. Otherwise returns nil.
  private mutating func advance() -> [Effect]? {
    switch stage {
    case .comparing where own.radio != nil && other.radio != nil:
      guard !plans.isEmpty else { return end("neither device's Wi-Fi card can host a network") }
      stage = .asking
      return [.ask]
    case .asking where own.isWilling && other.isWilling && (claimsFirst || other.hasClaimed):
      stage = .claiming
      return [.claim]
    case .claiming where own.hasClaimed && other.hasClaimed:
      stage = .awaitingPlan
      return []
    // A guest stays on its own network until the hotspot exists.
    case .awaitingPlan where plans[plan].host == side || other.address != nil:
      stage = .starting
      hasTouchedWiFi = true
      return [.start(plan: plan, plans[plan].host == side ? .host(plans[plan].band) : .guest)]
    case .starting where own.address != nil:
      guard let address = other.address else { return nil }
      stage = .ready
      return [.ready(address: address)]
    default:
      return nil
    }
  }

  private mutating func abandonPlan(_ cause: String, isRemote: Bool) -> [Effect] {
    guard stage != .ready, plan + 1 < plans.count else { return end(cause, isRemote: isRemote) }
    plan += 1
    own.address = nil
    other.address = nil
    return exchange(&stage, with: .awaitingPlan) == .starting ? [.stop] : []
  }

  private mutating func end(_ cause: String, isRemote: Bool = false, isDeclined: Bool = false) -> [Effect] {
    stage = .over
    let mayHaveDisturbed: Bool = own.hasClaimed && other.hasClaimed
    return [.end(Failure(cause: cause, isRemote: isRemote, isCostly: isDeclined || mayHaveDisturbed))]
  }
}
