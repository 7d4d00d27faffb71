import FerryHome
import FerryKit
import Nearby
import NearbyPlatform

/// LocalSend's discovery: it announces this device by multicast, and receives other devices' announcements.
/// `LocalSendServer` runs it. A device is added to `VerifiedDevices` only after a TLS handshake has proved
/// its certificate.
///
/// With the stored identity, it also replies to announcements, so that senders list this receiver. With a
/// temporary identity, it only asks for replies.
final class MulticastDiscovery: Sendable {
  /// The UDP port of LocalSend's multicast, on every device. It is also the default TCP port of a server.
  static let port: UInt16 = 53317

  private struct State {
    /// Whether discovery has started. It is set before `groups`, because the first datagram may arrive before
    /// `groups` is stored.
    var isListening: Bool = false
    var groups: MulticastGroups?
    /// The addresses that `verify` is calling at the moment.
    var probing: Set<Address> = []
    /// The port of this device's server, or nil while this device must not be announced.
    var serverPort: UInt16?
  }

  private let identity: LocalSendIdentity
  private let devices: VerifiedDevices
  private let state = Locked<State>(State())
  /// The number of bursts of announcements that have started. An increase stops the burst that is running.
  private let bursts = Watched<Int>(0)
  /// Whether the network has changed under a temporary identity, which must then be replaced.
  private let isIdentityExpired = Watched<Bool>(false)
  private let tasks = TaskQueue()

  init(identity: LocalSendIdentity, devices: VerifiedDevices) {
    self.identity = identity
    self.devices = devices
  }

  /// Joins LocalSend's IPv4 and IPv6 multicast groups, unless they are already joined.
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
      case .datagram(let bytes, let source): self?.receive(bytes, from: source.host)
      }
    }
    state.withLock { $0.groups = groups }
  }

  /// Sets the server port that announcements and replies contain. Nil stops both, which hides this device.
  func advertise(port: UInt16?) { state.withLock { $0.serverPort = port } }

  /// Waits until a change of network has made a temporary identity expire. The stored identity never expires.
  func waitUntilSpent() async throws { try await isIdentityExpired.wait { $0 } }

  /// Starts a burst of announcements after `delay`. Other devices reply by calling this device's server, so
  /// an announcement also discovers them.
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

  /// Calls the device that `info` describes at `host`, in the background, and lists it once it has shown its
  /// certificate. With `answering`, the call also registers this device there, as the reply to an
  /// announcement.
  func verify(_ info: DeviceInfo, at host: String, answering: Bool) {
    let address = Address(host: host, port: info.port ?? Self.port)
    let (isNew, ownPort): (Bool, UInt16?) = state.withLock { state in
      let hasRoom: Bool = state.isListening && state.probing.count < GatewayLimits.probes
      let isNew: Bool = hasRoom && address.port != 0 && state.probing.insert(address).inserted
      let shouldRegister: Bool = answering && !identity.isPassing
      return (isNew, shouldRegister ? state.serverPort : nil)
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
          devices.remove(address)
          return
        }
        devices.add(Device(id: fingerprint.id, name: alias), at: address)
      } catch {
        // Older apps accept a reply by multicast when their server cannot be reached.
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
    guard identity.isPassing else {
      announce()
      return
    }
    advertise(port: nil)
    isIdentityExpired.set(true)
  }

  private func receive(_ datagram: [UInt8], from host: String) {
    guard let info = try? DeviceInfo(json: datagram),
      info.fingerprint?.uppercased() != identity.fingerprint.text
    else { return }
    verify(info, at: host, answering: info.wantsReply)
    // Older apps list one device for each address. A search by another Ferry command on this machine has
    // therefore replaced this receiver in their lists, so the receiver announces itself again.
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
    let current: State = state.withLock { $0 }
    guard let port = current.serverPort else { return }
    var info: DeviceInfo = identity.info(port: port)
    info.isPassing = identity.isPassing ? true : nil
    current.groups?.send(info.datagram(wantingReply: wantingReply))
  }
}
