import FerryHome
import Nearby
import NearbyPlatform

/// Tracks which devices are nearby and at which addresses each device can be dialled. `Resolver`, `DialRound`
/// and `DeviceSurvey` query it.
///
/// Discovery starts only when a caller asks for it. What discovery reports is unverified: a device proves its
/// key only when it is connected.
package final class PeerDirectory: Sendable {
  /// What is known about where one device is. The value changes whenever a failed dial is worth repeating.
  package struct Reachability: Equatable, Sendable {
    /// The addresses at which discovery found the device.
    package let announced: [String]
    /// The addresses to dial: the discovered addresses, followed by the stored addresses that may be dialled
    /// on this network. An address from the command line replaces them all.
    package let addresses: [String]
    /// The address through the mailbox server, if the rule `--anywhere` allows one. Only transfers use it.
    let distant: [String]
    /// The ID of a nearby stranger that uses this trusted device's name while the trusted device itself is
    /// not seen.
    let namesake: DeviceID?
    /// Counters that make the value differ after the device has been active or the network has changed.
    fileprivate let revisions: [Int]
  }

  private struct State {
    /// The nearby devices, with the unverified names and addresses that they advertise.
    var claims: [DeviceID: Sighting] = [:]
    /// For each device, the value of `activityCount` when the device last advertised itself or connected.
    var lastActivity: [DeviceID: Int] = [:]
    var activityCount: Int = 0
    var networkChanges: Int = 0
    var browsed: Set<DeviceID.Kind> = []
    var followsNetwork: Bool = false

    mutating func markActive(_ id: DeviceID) {
      activityCount += 1
      lastActivity[id] = activityCount
    }
  }

  package let transports: [any Transport]
  private let node: Node
  private let store: Store
  let presence: Presence
  private let tasks: TaskQueue
  private let report: @Sendable (Event) -> Void
  private let state = Watched<State>(State())

  /// Creates a directory that finds Ferries through `node`, and other kinds of device through `others`.
  /// Discovery, once started, runs until `tasks` is stopped.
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

  /// The nearby devices, with trusted devices first and then in order of name.
  package var sightings: [Sighting] {
    state.value.claims.values.map(withStoredDetails).sorted {
      ($0.device.isTrusted ? 0 : 1, $0.device.name.lowercased(), $0.device.id.text)
        < ($1.device.isTrusted ? 0 : 1, $1.device.name.lowercased(), $1.device.id.text)
    }
  }

  /// A stream that yields the nearby devices that are not blocked, at once and after each change.
  var visible: AsyncStream<[Sighting]> {
    state.changes { _ in self.sightings.filter { $0.device.standing != .blocked } }
  }

  /// Returns the nearby devices of one kind that are not trusted, under the names that they advertise.
  ///
  /// Trusted devices are left out because anyone can advertise any name with any ID. A trusted device is
  /// therefore matched only by its stored name.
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
    let addresses: [String] =
      if let given = destination.address {
        [given]
      } else {
        announced + presence.addresses(of: device).filter { !announced.contains($0) }
      }
    let isAnywhere: Bool = device.rules.isAnywhere && destination.address == nil
    return Reachability(
      announced: announced, addresses: addresses,
      distant: isAnywhere ? [Address(anywhere: device.id).description] : [],
      namesake: isSought ? strangers(of: device.id.kind).first { $0.isNamed(device.name) }?.id : nil,
      revisions: [state.lastActivity[device.id] ?? 0, state.networkChanges])
  }

  package func transport(for kind: DeviceID.Kind) throws(FerryError) -> any Transport {
    if let transport = transports.first(where: { $0.kind == kind }) { return transport }
    throw FerryError(.usage, "this command cannot reach \(kind.rawValue) devices.")
  }

  // MARK: Waiting

  /// Returns once `condition` is true. The condition is tested at once, and after each change to the
  /// directory or to the known devices.
  package func wait(until condition: @escaping @Sendable () -> Bool) async throws {
    try await race(
      { try await self.state.wait { _ in condition() } },
      { try await self.store.known.wait { _ in condition() } })
  }

  /// Waits for `duration` after a failed attempt, or less if the device's reachability changes. After a
  /// `DialFailure` it also starts discovery.
  package func waitToRetry(after error: any Error, for duration: Duration, seeking destination: Destination)
    async throws
  {
    let tried: Reachability = (error as? DialFailure)?.known ?? reachability(of: destination)
    if error is DialFailure { startFinding(destination) }
    try await within(duration) { try await self.wait { self.reachability(of: destination) != tried } }
  }

  // MARK: Discovering

  /// Starts watching for network changes and, unless `destination` has a fixed address, browsing for its kind
  /// of device.
  func startFinding(_ destination: Destination) {
    followNetwork()
    if destination.address == nil { browse(destination.device.id.kind) }
  }

  /// Starts discovery of one kind of device, unless that discovery is running already.
  package func browse(_ kind: DeviceID.Kind) {
    if kind == .native { presence.noteSearch() }
    startBrowsing(kind)
  }

  /// Starts discovery of Ferries for a service that is not looking for any yet.
  func browseInBackground() {
    presence.noteStandingBrowse()
    startBrowsing(.native)
  }

  private func startBrowsing(_ kind: DeviceID.Kind) {
    if state.update({ $0.browsed.insert(kind).inserted }) { tasks.add { try? await self.keepBrowsing(kind) } }
  }

  /// Records that `device` has just connected to this device or to their mailbox. If the device is trusted,
  /// tasks that wait to dial it retry at once.
  package func noteActivity(of device: Device) {
    if device.isTrusted { state.update { $0.markActive(device.id) } }
  }

  /// Stores the address of a trusted device, unless it ends with a hotspot. If the device `wasDialled` there
  /// and discovery has not found it, the network is stored too, so that the address is dialled there again.
  func remember(_ address: String, of id: DeviceID, wasDialled: Bool = true) async {
    guard !presence.isOnHotspot(address) else { return }
    await store.remember(address, of: id)
    guard wasDialled, store.device(id, calling: "").isTrusted, state.value.claims[id] == nil else { return }
    await presence.noteUnannounced(address)
  }

  /// Connects to each nearby trusted device that shares no secret with this device yet, so that the two
  /// recognise each other on other networks. A device is tried once each time it is active. The call runs
  /// until cancelled.
  @Sendable func exchangeMissingSecrets() async throws {
    let tried = Locked<[DeviceID: Int]>([:])
    let due: @Sendable () -> [(claim: Sighting, activity: Int?)] = { [self] in
      let current: State = state.value
      return presence.home.visibility.unmet
        .compactMap { current.claims[$0.id] }
        .map { ($0, current.lastActivity[$0.device.id]) }
        .filter { claim, activity in tried.withLock { $0[claim.device.id] } != activity }
    }
    while true {
      try await wait { !due().isEmpty }
      for (claim, activity) in due() {
        tried.withLock { $0[claim.device.id] = activity }
        try? await transport(for: .native).connect(
          to: claim.addresses, expecting: claim.device.id, for: .probe
        ).close()
      }
      try Task.checkCancellation()
    }
  }

  /// Adds, updates or removes a nearby device, and reports the device if it has appeared or left.
  func record(_ claim: Sighting) {
    let id: DeviceID = claim.device.id
    let isKnown: Bool = store.devices.contains { $0.id == id }
    let event: Event? = state.update { state in
      guard claim.isNearby else {
        state.lastActivity[id] = nil
        return state.claims.removeValue(forKey: id).map {
          .peerLost(withStoredDetails(Sighting(device: $0.device, addresses: $0.addresses, isNearby: false)))
        }
      }
      guard state.claims[id] != nil || isKnown || state.claims.count < KitLimits.sightings else { return nil }
      state.markActive(id)
      return state.claims.updateValue(claim, forKey: id) == nil ? .peerFound(withStoredDetails(claim)) : nil
    }
    if let event { report(event) }
  }

  /// Returns `claim` with the name and the trust that this home has stored for its device, if the device is
  /// known.
  private func withStoredDetails(_ claim: Sighting) -> Sighting {
    var sighting: Sighting = claim
    sighting.device = store.device(claim.device.id, calling: claim.device.name)
    return sighting
  }

  private func followNetwork() {
    guard !state.update({ exchange(&$0.followsNetwork, with: true) }) else { return }
    tasks.add { for await _ in self.node.networkChanges { self.state.update { $0.networkChanges += 1 } } }
  }

  /// Runs discovery for `kind`, and restarts it after a failure once the network changes. A failure is only a
  /// warning, because stored addresses still work.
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
