import Nearby
import NearbyPlatform

/// Who sees one running command on each network, and what strangers are told. `Advertiser` acts on it.
///
/// It keeps only what is true of this command. Every answer is worked out anew by `VisibilityPolicy`.
package final class Presence: Sendable {
  private struct State {
    var hiddenAfter: Int64?
    var attendants: Int = 0
    /// How many `ferry pair` commands wait to be found.
    var pairings: Int = 0
  }

  package let home: Home
  let networks: LocalNetworks
  private let isOnTerminal: @Sendable () -> Bool
  private let state = Watched<State>(State())

  /// `isOnTerminal` says whether a person attends this command's own terminal.
  package init(_ home: Home, isOnTerminal: @escaping @Sendable () -> Bool = { false }) {
    self.home = home
    self.isOnTerminal = isOnTerminal
    networks = LocalNetworks(interfaces: home.settings.interfaces)
    setHidden(home.settings.hidden)
  }

  /// Finds out which networks the machine is on. Until then, the device counts as seen by nobody.
  package func prepare() async {
    await networks.identify()
    // An advertiser tries again, and reports a failure.
    try? await recordFirstNetworks()
  }

  package var report: VisibilityReport {
    var report = VisibilityReport()
    report.networks = policy.levels(on: networks.current.value)
    report.unmet = home.visibility.unmet.map(\.name)
    return report
  }

  /// Whether everyone sees the device on every network, and not merely for a pairing.
  package var isOpen: Bool {
    var policy: VisibilityPolicy = policy
    policy.isPairing = false
    return policy.levels(on: networks.current.value).map(\.level).min() == .everyone
  }

  /// `isOpen`, now and after each change, for protocols that cannot tell one network from another.
  package var visibility: AsyncStream<Bool> { revision.changes { _ in self.isOpen } }

  /// `report`, now and after each change.
  package var reports: AsyncStream<VisibilityReport> { revision.changes { _ in self.report } }

  /// Grows whenever an answer may have changed, while `follow` runs.
  let revision = Watched<Int>(0)

  /// Whether a device at `address` is told this one's name and settings.
  package func isOpen(to id: PeerID, at address: Address) -> Bool {
    if home.store.device(DeviceID(id), calling: "").isTrusted { return true }
    let network: LocalNetwork? = address.numeric.flatMap(networks.current.value.first(toward:))
    return level(on: network, in: report) == .everyone
  }

  // MARK: What commands change

  /// Hides the device on every network, until a level is chosen or this is undone.
  package func setHidden(_ isHidden: Bool) {
    state.update { $0.hiddenAfter = isHidden ? home.visibility.records.value.lastSerial : nil }
  }

  package func noteRenaming() { revision.update { $0 += 1 } }

  /// Runs `body` while a person attends. With `toBeFound`, everyone sees the device whatever was chosen.
  package func attending(toBeFound: Bool = false, _ body: () async throws -> Void) async rethrows {
    func count(_ change: Int) {
      state.update { state in
        state.attendants += change
        state.pairings += toBeFound ? change : 0
      }
    }
    count(1)
    defer { count(-1) }
    try await body()
  }

  // MARK: Dialling

  /// The stored addresses of `device` that may be dialled now.
  ///
  /// Calling for an address from another network would tell a listener that this device has been here before.
  /// So on a network that is not familiar, a remembered address is dialled only if it was the way to a device
  /// there.
  package func addresses(of device: Device) -> [String] {
    guard !device.rememberedAddresses.isEmpty else { return device.addresses }
    let current: [LocalNetwork] = networks.scan()
    let policy: VisibilityPolicy = policy
    return device.addresses.filter { address in
      guard address != device.address, let network = Self.numeric(address).flatMap(current.first(toward:))
      else { return true }
      return policy.isFamiliar(network) || policy.records.unannounced[network.key]?.contains(address) == true
    }
  }

  /// Notes that a trusted device answered at an address which discovery did not give. It is only a hint.
  package func noteUnannounced(_ address: String) async {
    // A short send may end before the router has answered, and that must not cancel the wait.
    await Task { await networks.identify() }.value
    guard let network = Self.numeric(address).flatMap(networks.current.value.first(toward:)),
      !policy.isFamiliar(network),
      policy.records.unannounced[network.key]?.contains(address) != true
    else { return }
    try? await home.visibility.recordUnannounced(address, on: network.key)
  }

  // MARK: For the advertiser

  var policy: VisibilityPolicy {
    let state: State = state.value
    return VisibilityPolicy(
      records: home.visibility.records.value,
      rememberedAddresses: home.store.trusted.flatMap(\.rememberedAddresses).compactMap(Self.numeric),
      hiddenAfter: state.hiddenAfter, isAttended: state.attendants > 0 || isOnTerminal(),
      isPairing: state.pairings > 0, now: FileTime.now.seconds)
  }

  /// Internal links and tunnels have no level of their own, and take the widest.
  func level(on network: LocalNetwork?, in report: VisibilityReport) -> Visibility {
    report.networks.first { $0.interface == network?.interface.name }?.level ?? report.level
  }

  func recordFirstNetworks() async throws {
    let first: [String] = policy.firstNetworks(among: networks.current.value)
    if !first.isEmpty { try await home.visibility.recordFirst(first) }
  }

  /// Advances `revision` until cancelled.
  @Sendable func follow() async throws {
    let advance: @Sendable () -> Void = { [revision] in revision.update { $0 += 1 } }
    try await race(
      networks.follow, { for await _ in self.networks.current.values { advance() } },
      { for await _ in self.state.values { advance() } }, { try await self.home.visibility.follow(advance) })
  }

  private static func numeric(_ address: String) -> SocketAddress? { (try? Address(ferry: address))?.numeric }
}

extension Address {
  fileprivate var numeric: SocketAddress? { SocketAddress(numeric: host, port: port) }
}

extension Home {
  /// What the one of `services` that listens says. With none, what a service in the background would say.
  package func visibilityReport(beside services: [ServiceStatus]) async -> VisibilityReport {
    if let report = services.compactMap(\.visibility).first { return report }
    let presence = Presence(self)
    await presence.prepare()
    return presence.report
  }
}
