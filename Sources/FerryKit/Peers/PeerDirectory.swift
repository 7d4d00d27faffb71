import FerryHome
import Nearby
import NearbyPlatform

/// Which devices are nearby, and where each may be dialled. Nothing runs until it is asked for.
package final class PeerDirectory: Sendable {
  /// What is known of one device's whereabouts. It changes when a dial that failed might now succeed.
  package struct Reachability: Equatable, Sendable {
    /// Where discovery says it is.
    package let announced: [String]
    /// Those, and then the stored ones that may be dialled on this network.
    package let addresses: [String]
    /// An unknown key that goes by the name of this trusted device, which is itself not seen.
    let namesake: DeviceID?
    fileprivate let signs: [Int]
  }

  private struct State {
    var claims: [DeviceID: Sighting] = [:]
    /// For claimed and trusted devices, the number of the last sign of life.
    var signs: [DeviceID: Int] = [:]
    var signCount: Int = 0
    var networkChanges: Int = 0
    var browsed: Set<DeviceID.Kind> = []
    var followsNetwork: Bool = false

    mutating func noteSign(of id: DeviceID) {
      signCount += 1
      signs[id] = signCount
    }
  }

  package let transports: [any Transport]
  private let node: Node
  private let store: Store
  private let presence: Presence
  private let tasks: TaskQueue
  private let report: @Sendable (Event) -> Void
  private let state = Watched<State>(State())

  /// Other Ferries are found through `node`. Discovery, once started, lasts as long as `tasks`.
  package init(
    node: Node, others: [any Transport] = [], presence: Presence, tasks: TaskQueue,
    report: @escaping @Sendable (Event) -> Void
  ) {
    transports = [NativeTransport(node, home: presence.home)] + others
    self.node = node
    store = presence.home.store
    self.presence = presence
    self.tasks = tasks
    self.report = report
  }

  // MARK: Looking up

  /// Trusted devices first, then by name.
  package var sightings: [Sighting] {
    state.value.claims.values.map(judged).sorted {
      ($0.device.isTrusted ? 0 : 1, $0.device.name.lowercased(), $0.device.id.text)
        < ($1.device.isTrusted ? 0 : 1, $1.device.name.lowercased(), $1.device.id.text)
    }
  }

  /// The nearby devices that are not blocked: now, and after each change.
  var visible: AsyncStream<[Sighting]> {
    state.changes { _ in self.sightings.filter { $0.device.standing != .blocked } }
  }

  /// Nearby devices of one kind that are not trusted, under the names they give themselves.
  ///
  /// Anyone can announce any name with any ID, so a trusted device goes only by the name that it has here.
  package func strangers(of kind: DeviceID.Kind) -> [Device] {
    state.value.claims.values.map(\.device).filter {
      $0.id.kind == kind && !store.device($0.id, calling: "").isTrusted
    }
  }

  package func reachability(of destination: Destination) -> Reachability {
    let state: State = state.value
    let device: Device = store.device(destination.device.id, calling: "")
    let announced: [String] = state.claims[device.id]?.addresses ?? []
    let isSought: Bool = device.isTrusted && announced.isEmpty && destination.address == nil
    return Reachability(
      announced: announced,
      addresses: destination.address.map { [$0] } ?? announced
        + presence.addresses(of: device).filter { !announced.contains($0) },
      namesake: isSought ? strangers(of: device.id.kind).first { $0.isNamed(device.name) }?.id : nil,
      signs: [state.signs[device.id] ?? 0, state.networkChanges])
  }

  package func transport(for kind: DeviceID.Kind) throws(FerryError) -> any Transport {
    if let transport = transports.first(where: { $0.kind == kind }) { return transport }
    throw FerryError(.usage, "this command cannot reach \(kind.rawValue) devices.")
  }

  // MARK: Waiting

  /// Tests `condition` now, and after each change here or to the known devices.
  package func wait(until condition: @escaping @Sendable () -> Bool) async throws {
    try await race(
      { try await self.state.wait { _ in condition() } },
      { try await self.store.known.wait { _ in condition() } })
  }

  /// Spends the pause after a failed attempt, but not past news of the device.
  package func rest(after error: any Error, for pause: Duration, seeking destination: Destination)
    async throws
  {
    let tried: Reachability = (error as? Absence)?.known ?? reachability(of: destination)
    if error is Absence { seek(destination) }
    try await within(pause) { try await self.wait { self.reachability(of: destination) != tried } }
  }

  // MARK: Finding out

  /// Starts what can bring news of a device.
  func seek(_ destination: Destination) {
    followNetwork()
    if destination.address == nil { browse(destination.device.id.kind) }
  }

  package func browse(_ kind: DeviceID.Kind) {
    if state.update({ $0.browsed.insert(kind).inserted }) { tasks.add { try? await self.keepBrowsing(kind) } }
  }

  /// A trusted device has just connected to us.
  func noteSign(of device: Device) {
    if device.isTrusted { state.update { $0.noteSign(of: device.id) } }
  }

  /// Remembers where a trusted device was reached, and on which network if discovery would not find it there
  /// again.
  func remember(_ address: String, of id: DeviceID) async {
    await store.remember(address, of: id)
    guard store.device(id, calling: "").isTrusted, state.value.claims[id] == nil else { return }
    await presence.noteUnannounced(address)
  }

  /// Connects once to each trusted device that is seen and shares no secret yet, so that the two will
  /// recognise each other on other networks. Works until cancelled.
  @Sendable func meetTrustedDevices() async throws {
    let tried = Locked<[DeviceID: Int]>([:])
    let due: @Sendable () -> [(claim: Sighting, sign: Int?)] = { [self] in
      let now: State = state.value
      return presence.home.visibility.unmet.compactMap { now.claims[$0.id] }.map {
        ($0, now.signs[$0.device.id])
      }
      .filter { claim, sign in tried.withLock { $0[claim.device.id] } != sign }
    }
    while true {
      try await wait { !due().isEmpty }
      for (claim, sign) in due() {
        tried.withLock { $0[claim.device.id] = sign }
        try? await transport(for: .native).connect(
          to: claim.addresses, expecting: claim.device.id, for: .probe
        ).close()
      }
      try Task.checkCancellation()
    }
  }

  func record(_ claim: Sighting) {
    let id: DeviceID = claim.device.id
    let isKnown: Bool = store.devices.contains { $0.id == id }
    let event: Event? = state.update { state in
      guard claim.isNearby else {
        state.signs[id] = nil
        return state.claims.removeValue(forKey: id).map {
          .peerLost(judged(Sighting(device: $0.device, addresses: $0.addresses, isNearby: false)))
        }
      }
      guard state.claims[id] != nil || isKnown || state.claims.count < KitLimits.sightings else { return nil }
      state.noteSign(of: id)
      return state.claims.updateValue(claim, forKey: id) == nil ? .peerFound(judged(claim)) : nil
    }
    event.map(report)
  }

  private func judged(_ claim: Sighting) -> Sighting {
    var sighting: Sighting = claim
    sighting.device = store.device(claim.device.id, calling: claim.device.name)
    return sighting
  }

  private func followNetwork() {
    guard !state.update({ exchange(&$0.followsNetwork, with: true) }) else { return }
    tasks.add { for await _ in self.node.networkChanges { self.state.update { $0.networkChanges += 1 } } }
  }

  /// Discovery is a convenience: when it fails, addresses still work, and a new network may mend it.
  private func keepBrowsing(_ kind: DeviceID.Kind) async throws {
    var hasWarned: Bool = false
    while true {
      do {
        return try await transport(for: kind).discover { self.record($0) }
      } catch {
        try Task.checkCancellation()
        if !exchange(&hasWarned, with: true) { report(.warning("cannot look for nearby devices: \(error)")) }
      }
      followNetwork()
      let seen: Int = state.value.networkChanges
      try await state.wait { $0.networkChanges != seen }
    }
  }
}
