import FerryHome
import FerryKit
import Nearby
import NearbyPlatform

/// Announces this device by multicast, and lists the devices that it hears of once they prove themselves.
///
/// A lasting identity belongs to a receiver, which wants to be listed by whoever asks. A passing one only asks.
final class MulticastDiscovery: Sendable {
  /// Every device's multicast port, whichever TCP port it serves on.
  static let port: UInt16 = 53317

  private struct State {
    /// Set before `groups`, whose first datagram may come before it is stored.
    var isListening: Bool = false
    var groups: MulticastGroups?
    var probing: Set<Address> = []
    /// The port of this device's server, once it may be told to others.
    var serverPort: UInt16?
  }

  private let identity: LocalSendIdentity
  private let devices: VerifiedDevices
  private let state = Locked<State>(State())
  /// Counts the bursts of announcements. Each ends the one before it.
  private let bursts = Watched<Int>(0)
  /// Set when a passing identity has outlived its network.
  private let isSpent = Watched<Bool>(false)
  private let tasks = TaskQueue()

  init(identity: LocalSendIdentity, devices: VerifiedDevices) {
    self.identity = identity
    self.devices = devices
  }

  /// Joins the groups, unless that has been done.
  func listen(on interfaces: [String]) throws {
    guard state.withLock({ $0.groups == nil }) else { return }
    state.withLock { $0.isListening = true }
    let addresses: [SocketAddress] = ["224.0.0.167", "ff12::fd3a:e420"].compactMap {
      SocketAddress(numeric: $0, port: Self.port)
    }
    let groups = try MulticastGroups(
      addresses, interfaces: interfaces, sizeLimit: GatewayLimits.deviceBytes
    ) { [weak self] event in
      switch event {
      case .rejoined: self?.noteNetworkChange()
      case .datagram(let bytes, let source): self?.hear(bytes, from: source.host)
      }
    }
    state.withLock { $0.groups = groups }
  }

  /// A nil `port` keeps this device from announcing itself or answering.
  func advertise(port: UInt16?) { state.withLock { $0.serverPort = port } }

  /// Returns when the identity must not be used any longer, which never happens to a lasting one.
  func waitUntilSpent() async throws { try await isSpent.wait { $0 } }

  /// Others answer by calling this device's server, so this is also how to ask who is there.
  func announce(after delay: Duration = .zero) {
    let burst: Int = bursts.update { count in
      count += 1
      return count
    }
    tasks.add { [self] in
      try? await race(
        { try await self.sendBurst(after: delay) }, { try await self.bursts.wait { $0 != burst } })
    }
  }

  /// Calls the device that `info` claims is at `host`, to learn its certificate.
  func verify(_ info: DeviceInfo, at host: String, answering: Bool) {
    let address = Address(host: host, port: info.port ?? Self.port)
    let (isNew, ownPort): (Bool, UInt16?) = state.withLock { state in
      let hasRoom: Bool = state.isListening && state.probing.count < GatewayLimits.probes
      return (
        hasRoom && address.port != 0 && state.probing.insert(address).inserted,
        answering && !identity.isPassing ? state.serverPort : nil
      )
    }
    guard isNew else { return }
    tasks.add { [self] in
      defer { _ = state.withLock { $0.probing.remove(address) } }
      do {
        let device = try RemoteDevice(
          at: address, isEncrypted: info.isEncrypted, pinning: nil, as: identity)
        let (alias, fingerprint): (String, Fingerprint?) = try await device.identify(
          introducing: ownPort.map(identity.info))
        guard let fingerprint, fingerprint != identity.lastingFingerprint, info.isPassing != true else {
          return devices.remove(address)
        }
        devices.add(Device(id: fingerprint.id, name: alias), at: address)
      } catch {
        // Older apps accept an answer by multicast when their server cannot be reached.
        if ownPort != nil { multicast(wantingReply: false) }
      }
    }
  }

  func stop() async {
    let old: State = state.withLock { exchange(&$0, with: State()) }
    old.groups?.stop()
    await tasks.stop()
  }

  private func noteNetworkChange() {
    guard identity.isPassing else { return announce() }
    advertise(port: nil)
    isSpent.set(true)
  }

  private func hear(_ datagram: [UInt8], from host: String) {
    guard let info = try? DeviceInfo(json: datagram),
      info.fingerprint?.uppercased() != identity.fingerprint.text
    else { return }
    verify(info, at: host, answering: info.wantsReply)
    // Older apps list one device for each address, so another command that looks around from this machine has
    // taken the receiver's place there.
    if info.isPassing == true, !identity.isPassing,
      NetworkInterface.all().flatMap(\.addresses).contains(where: { $0.host == host })
    {
      announce(after: GatewayLimits.reclaimDelay)
    }
  }

  private func sendBurst(after delay: Duration) async throws {
    try await Task.sleep(for: delay)
    for pause in GatewayLimits.announcementPauses {
      try await Task.sleep(for: pause)
      multicast(wantingReply: true)
    }
  }

  private func multicast(wantingReply: Bool) {
    let now: State = state.withLock { $0 }
    guard let port = now.serverPort else { return }
    var info: DeviceInfo = identity.info(port: port)
    info.isPassing = identity.isPassing ? true : nil
    now.groups?.send(info.datagram(wantingReply: wantingReply))
  }
}
