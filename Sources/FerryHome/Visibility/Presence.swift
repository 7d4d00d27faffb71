import Nearby
import NearbyBluetooth
import NearbyPlatform

/// The visibility of one running command: who can discover the device on each network, and who may learn its
/// name.
///
/// The service and `ferry chat` each own a presence, and `Advertiser` acts on it. It stores only this
/// process's state, and `VisibilityPolicy` computes every answer afresh. Any thread may use it.
package final class Presence: Sendable {
  private struct State {
    /// The serial of the last visibility choice made before `hidden` was turned on, or nil if `hidden` is
    /// off.
    var hiddenAfter: Int64?
    /// The number of calls to `attending` that are in progress.
    var attendants: Int = 0
    /// The number of `ferry pair` commands that are waiting to be discovered.
    var pairings: Int = 0
  }

  package let home: Home
  let networks: LocalNetworks
  private let isOnTerminal: @Sendable () -> Bool
  private let state = Watched<State>(State())
  let search = Watched(Search())

  /// Creates the presence of a command. `isOnTerminal` returns whether a user is at the command's own
  /// terminal.
  package init(_ home: Home, isOnTerminal: @escaping @Sendable () -> Bool = { false }) {
    self.home = home
    self.isOnTerminal = isOnTerminal
    networks = LocalNetworks(interfaces: home.settings.interfaces)
    setHidden(home.settings.hidden)
  }

  /// Identifies the networks that the machine is on. Until this has run, the device counts as visible to
  /// nobody.
  package func prepare() async {
    await networks.identify()
    // A failure is ignored here, because `Advertiser` retries and reports it.
    try? await recordFirstNetworks()
  }

  package var report: VisibilityReport {
    var report = VisibilityReport()
    report.networks = policy.levels(on: networks.current.value)
    report.unmet = home.visibility.unmet.map(\.name)
    return report
  }

  /// Whether the device is visible to everyone on every network. Visibility that is only due to `ferry pair`
  /// does not count.
  package var isOpen: Bool {
    var policy: VisibilityPolicy = policy
    policy.isPairing = false
    return policy.levels(on: networks.current.value).map(\.level).min() == .everyone
  }

  /// A stream that yields `isOpen` at once and after each change. It is for protocols such as LocalSend,
  /// which cannot advertise differently on each network.
  package var visibility: AsyncStream<Bool> { revision.changes { _ in self.isOpen } }

  /// A stream that yields the `report` at once and after each change.
  package var reports: AsyncStream<VisibilityReport> { revision.changes { _ in self.report } }

  /// A counter that increases whenever the visibility may have changed, as long as `follow` is running.
  let revision = Watched<Int>(0)

  /// Returns whether the device `id` at `address` may learn this device's name and settings. A trusted device
  /// always may, and a stranger may only on a network whose level is `everyone`.
  package func isOpen(to id: PeerID, at address: Address) -> Bool {
    if home.store.device(DeviceID(id), calling: "").isTrusted { return true }
    if Address.isBluetooth(address.host) { return bluetoothLevel == .everyone }
    let network: LocalNetwork? = address.numeric.flatMap(networks.current.value.first(toward:))
    return level(on: network, in: report) == .everyone
  }

  // MARK: What commands change

  /// Turns the setting `hidden` on or off. While it is on, the device is hidden on each network until the
  /// user chooses a new level there.
  package func setHidden(_ isHidden: Bool) {
    state.update { $0.hiddenAfter = isHidden ? home.visibility.records.value.lastSerial : nil }
  }

  /// Makes the advertiser publish its advertisements again, because the device's name has changed.
  package func noteRenaming() { revision.update { $0 += 1 } }

  /// Runs `body`, and treats the device as attended by a user until it returns. If `toBeFound` is true, the
  /// device is also visible to everyone, whatever level was chosen.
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

  /// Returns the stored addresses of `device` that may be dialled on the current networks.
  ///
  /// Dialling an address that was learnt on another network would let an eavesdropper recognise this device.
  /// So on an unfamiliar network, a remembered address is returned only if a device has answered there at
  /// that address.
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

  /// Returns whether `address` is on a hotspot. Such an address stops working when the hotspot closes, so it
  /// is not worth remembering.
  package func isOnHotspot(_ address: String) -> Bool {
    guard let numeric = Self.numeric(address), numeric.needsZone,
      let network = networks.scan().first(toward: numeric)
    else { return false }
    return network.isHotspot
  }

  /// Records that a trusted device answered at an address that discovery did not supply, so that the address
  /// may be dialled again on this network. A failure to store it is ignored.
  package func noteUnannounced(_ address: String) async {
    // A short send may end before the network is identified. The unstructured task keeps that from cancelling
    // the wait.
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

  /// Returns the level that `report` gives for `network`. Internal links and tunnels are not in the report,
  /// and get its widest level.
  func level(on network: LocalNetwork?, in report: VisibilityReport) -> Visibility {
    report.networks.first { $0.interface == network?.interface.name }?.level ?? report.level
  }

  /// Stores the current networks as those on which the home first ran, unless some are stored already.
  func recordFirstNetworks() async throws {
    let first: [String] = policy.firstNetworks(among: networks.current.value)
    if !first.isEmpty { try await home.visibility.recordFirst(first) }
  }

  /// Increments `revision` after each change to the networks, this command's state or the stored choices. It
  /// runs until it is cancelled.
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
  /// Returns the visibility that the listening service among `services` reports. If none listens, returns the
  /// visibility that a background service would have.
  package func visibilityReport(beside services: [ServiceStatus]) async -> VisibilityReport {
    if let report = services.compactMap(\.visibility).first { return report }
    let presence = Presence(self)
    await presence.prepare()
    return presence.report
  }
}
