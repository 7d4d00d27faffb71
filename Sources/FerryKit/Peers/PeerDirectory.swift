import FerryHome
import Nearby
import NearbyPlatform

/// Which devices are nearby, and signs that one is worth dialling again. Nothing runs until it is asked for.
final class PeerDirectory: Sendable {
  /// Differs from an earlier one when a dial that failed then might succeed now.
  struct Cue: Equatable {
    let addresses: [String]
    fileprivate let sign: Int
    fileprivate let networkChanges: Int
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

  let routes: [any Transport]
  private let node: Node
  private let store: Store
  private let jobs: TaskQueue
  private let report: @Sendable (Event) -> Void
  private let state: Watched<State> = Watched(State())

  init(
    node: Node, store: Store, routes: [any Transport], jobs: TaskQueue, report: @escaping @Sendable (Event) -> Void
  ) {
    self.node = node
    self.store = store
    self.routes = routes
    self.jobs = jobs
    self.report = report
  }

  /// Trusted devices first, then by name.
  var sightings: [Sighting] {
    state.value.claims.values.map(judged).sorted {
      ($0.device.isTrusted ? 0 : 1, $0.device.name.lowercased(), $0.device.id.text)
        < ($1.device.isTrusted ? 0 : 1, $1.device.name.lowercased(), $1.device.id.text)
    }
  }

  /// Nearby devices of one kind, under the names they give themselves.
  func claimants(of kind: DeviceID.Kind) -> [Device] {
    state.value.claims.values.map(\.device).filter { $0.id.kind == kind }
  }

  func cue(for id: DeviceID) -> Cue {
    let state: State = state.value
    return Cue(
      addresses: state.claims[id]?.addresses ?? [], sign: state.signs[id] ?? 0,
      networkChanges: state.networkChanges)
  }

  /// Tests `condition` now and after each change here.
  func wait(until condition: () -> Bool) async throws { try await state.wait { _ in condition() } }

  /// A trusted device has just connected to us.
  func noteSign(of device: Device) {
    if device.isTrusted { state.update { $0.noteSign(of: device.id) } }
  }

  func route(for kind: DeviceID.Kind) throws(FerryError) -> any Transport {
    if let route = routes.first(where: { $0.kind == kind }) { return route }
    throw FerryError(.usage, "this command cannot reach \(kind.rawValue) devices.")
  }

  /// Starts discovery of one kind of device, for as long as the service runs.
  func browse(_ kind: DeviceID.Kind) {
    guard state.update({ $0.browsed.insert(kind).inserted }) else { return }
    jobs.add { await self.keepBrowsing(kind) }
  }

  func browseEverything() { ([.native] + routes.map(\.kind)).forEach(browse) }

  /// Makes every cue change with the network, for as long as the service runs.
  func followNetwork() {
    let isFirst: Bool = state.update { state in
      defer { state.followsNetwork = true }
      return !state.followsNetwork
    }
    guard isFirst else { return }
    jobs.add { for await _ in self.node.networkChanges { self.state.update { $0.networkChanges += 1 } } }
  }

  func record(_ claim: Sighting) {
    let id: DeviceID = claim.device.id
    let isKnown: Bool = store.devices.contains { $0.id == id }
    let isNew: Bool = state.update { state in
      guard state.claims[id] != nil || isKnown || state.claims.count < KitLimits.sightings else {
        return false
      }
      state.noteSign(of: id)
      return state.claims.updateValue(claim, forKey: id) == nil
    }
    if isNew { report(.peerFound(judged(claim))) }
  }

  private func remove(_ id: DeviceID) {
    let lost: Sighting? = state.update { state in
      state.signs[id] = nil
      return state.claims.removeValue(forKey: id)
    }
    guard var lost else { return }
    lost.isNearby = false
    report(.peerLost(judged(lost)))
  }

  private func judged(_ claim: Sighting) -> Sighting {
    var sighting: Sighting = claim
    sighting.device = store.device(claim.device.id, calling: claim.device.name)
    return sighting
  }

  /// Discovery is a convenience: when it fails, addresses still work, and a new network may mend it.
  private func keepBrowsing(_ kind: DeviceID.Kind) async {
    var hasWarned: Bool = false
    while true {
      do {
        return kind == .native ? try await browseNative() : try await browse(through: try route(for: kind))
      } catch {
        if Task.isCancelled { return }
        if !hasWarned { report(.warning("cannot look for nearby devices: \(error)")) }
        hasWarned = true
      }
      followNetwork()
      let seen: Int = state.value.networkChanges
      guard (try? await state.wait { $0.networkChanges != seen }) != nil else { return }
    }
  }

  private func browseNative() async throws {
    for try await event in node.browse() {
      switch event {
      case .found(let found), .updated(let found):
        let device: Device = Device(id: DeviceID(found.peer.id), name: found.peer.name)
        record(Sighting(device: device, addresses: found.addresses.map(\.description)))
      case .lost(let lost):
        remove(DeviceID(lost.peer.id))
      }
    }
  }

  private func browse(through route: any Transport) async throws {
    try await route.discover { [self] claims in
      let present: Set<DeviceID> = Set(claims.map(\.device.id))
      for device in claimants(of: route.kind) where !present.contains(device.id) { remove(device.id) }
      for claim in claims where state.value.claims[claim.device.id] != claim { record(claim) }
    }
  }
}
