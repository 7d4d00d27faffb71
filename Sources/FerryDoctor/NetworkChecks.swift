import FerryHome
import NearbyPlatform

/// Checks for `Doctor` that this device can discover other devices, and can be discovered and reached by
/// them. It covers interfaces, ports, visibility, the firewall and multicast.
struct NetworkChecks: Sendable {
  /// The service type of the test advertisement. It differs from Ferry's own type, so that no device lists
  /// the test as a peer.
  private static let testType: String = "_ferry-doctor._tcp"

  private let settings: Settings
  /// The interfaces that the settings allow, that are up and that have an address.
  private let usable: [NetworkInterface]
  private let all: [NetworkInterface] = NetworkInterface.all()

  init(settings: Settings) {
    self.settings = settings
    usable = all.filter {
      $0.isUp && !$0.addresses.isEmpty
        && (settings.interfaces.isEmpty ? !$0.isLoopback : settings.interfaces.contains($0.name))
    }
  }

  var interfaceFindings: [Finding] {
    let unusable: [Finding] = settings.interfaces.filter { !usable.map(\.name).contains($0) }.map { name in
      all.contains { $0.name == name }
        ? .problem(
          .interfaces, "\(printable(name)) is down or has no address", remedy: "Connect it to a network.")
        : .problem(
          .interfaces, "there is no interface \"\(printable(name))\"",
          remedy: "Set --interface to one of \(Self.names(all)), or leave it out.")
    }
    guard !usable.isEmpty || !unusable.isEmpty else {
      return [
        .problem(
          .interfaces, "no network is connected",
          remedy:
            "Join the other device's Wi-Fi, or plug in a cable. Without either, Ferry needs Bluetooth and a hotspot, which are checked below."
        )
      ]
    }
    return unusable
      + usable.map {
        .ok(.interfaces, "\(printable($0.name)): \($0.addresses.map(\.host).joined(separator: ", "))")
      }
  }

  /// Checks that the configured ports are free. `services` are this home's running commands, whose use of a
  /// port is not a problem.
  func portFindings(beside services: [ServiceStatus]) -> [Finding] {
    let gateways: [Finding] = [
      ("web", settings.web, settings.webPort), ("localsend", settings.localsend, settings.localsendPort),
    ]
    .compactMap { name, isOn, port in
      // `ferry share` listens on the page's port too, and the page can use the port together with it.
      let holders: [String] = name == "web" ? [name, "share"] : [name]
      guard isOn, !services.contains(where: { $0.gateways.keys.contains(where: holders.contains) }) else {
        return nil
      }
      return portProblem(for: port, kinds: [.stream], setting: "\(name)-port")
    }
    let listening: [Finding] = services.compactMap { service in
      service.port.map { .ok(.port, "Ferry (process \(service.process)) listens on port \($0)") }
    }
    guard listening.isEmpty else { return listening + gateways }
    let idle: Finding = .note(
      .port, "port \(settings.port) is free, but nothing is receiving here",
      remedy: "To receive, run `ferry run`, or `systemctl --user enable --now ferry`.")
    return [portProblem(for: settings.port, kinds: [.stream, .datagram], setting: "port") ?? idle] + gateways
  }

  /// Returns a finding for each network that states who can see this device there, and why.
  static func findings(on visibility: VisibilityReport) -> [Finding] {
    visibility.networks.map { network in
      guard network.level != .everyone, let remedy = visibility.remedy else {
        return .ok(.visibility, network.summary)
      }
      return .note(.visibility, network.summary, remedy: remedy)
    }
  }

  /// A note if ufw or firewalld is on. The rules are not checked, because only root can read them and a
  /// connection from this machine bypasses them. Reading this property blocks.
  var firewallFindings: [Finding] {
    let ufw: [UInt8] = (try? Input.file(at: "/etc/ufw/ufw.conf")?.readToEnd(atMost: 1 << 16)) ?? []
    let hasUFW: Bool = String(decoding: ufw, as: UTF8.self).split(separator: "\n").contains("ENABLED=yes")
    let hasFirewalld: Bool = (try? Directory(at: "/run").status(of: Array("firewalld".utf8))) != nil
    guard hasUFW || hasFirewalld else { return [] }
    func allow(_ profile: String) -> String {
      "`sudo \(hasUFW ? "ufw allow " : "firewall-cmd --add-service=")\(profile)`"
    }
    // The page is named whatever the settings say, because the window and `ferry share` can open it.
    var remedy: String =
      "If `ferry doctor` on another device cannot reach this one, run \(allow("ferry")). "
      + "If a phone cannot open the page, run \(allow("ferry-web"))."
    if settings.localsend { remedy += " For LocalSend, run \(allow("ferry-localsend"))." }
    return [
      .note(
        .firewall, "\(hasUFW ? "ufw" : "firewalld") is on, and its rules cannot be checked from here",
        remedy: remedy)
    ]
  }

  /// Tests multicast by advertising a test service and browsing for it. The kernel loops a multicast packet
  /// back through the interface that sent it, so the firewall treats it like a neighbour's packet.
  ///
  /// `isDiscreet` means that this device hides its name on at least one network.
  func discoveryFinding(isDiscreet: Bool) async throws -> Finding {
    let name = String(UInt64.random(in: 0 ... .max), radix: 16)
    // Without a network, the loopback interface still shows whether discovery itself works.
    let expected: [NetworkInterface] = usable.isEmpty ? all.filter(\.isLoopback) : usable
    let answered = Watched<Set<UInt32>>([])
    let discovery: ServiceDiscovery
    do {
      discovery = try await onBlockingThreads {
        let discovery = try ServiceDiscovery(interfaces: expected.map(\.name))
        _ = try discovery.browse(type: Self.testType) { event in
          guard case .resolved(let service) = event, service.instance == name else { return }
          answered.update { _ = $0.insert(service.interface) }
        }
        var record = ServiceRecord(instance: name, type: Self.testType, port: settings.port, text: [])
        record.hostName = name
        _ = try discovery.publish(record)
        return discovery
      }
    } catch {
      return .problem(
        .discovery, "\(error)", remedy: "Until then, give each peer's address: \(PeerChecks.addressCommand)")
    }
    _ = try? await within(Doctor.listeningTime) { try await answered.wait { $0.count == expected.count } }
    await onBlockingThreads { discovery.stop() }
    try Task.checkCancellation()

    let backEnd: String =
      discovery.backEnd == .daemon ? "the system's avahi-daemon" : "the built-in responder"
    let silent: [NetworkInterface] = expected.filter { !answered.value.contains($0.index) }
    guard !silent.isEmpty else {
      let summary: String = "multicast works on \(Self.names(expected)), through \(backEnd)"
      guard isDiscreet, discovery.backEnd == .daemon else { return .ok(.discovery, summary) }
      return .note(
        .discovery, summary + ", which may announce this machine's host name whatever Ferry's visibility is",
        remedy: "To stop that, set publish-addresses=no in /etc/avahi/avahi-daemon.conf, or stop the daemon.")
    }
    let daemonAdvice: String =
      discovery.backEnd == .daemon ? " Check that /etc/avahi/avahi-daemon.conf allows the interface." : ""
    return Finding(
      check: .discovery, verdict: answered.value.isEmpty ? .problem : .note,
      summary: "multicast is blocked on \(Self.names(silent)): \(backEnd) did not hear its own announcement",
      remedy: "Allow UDP port 5353 in this machine's firewall.\(daemonAdvice) Where a link has no multicast, "
        + "as on most VPNs, give each peer's address: \(PeerChecks.addressCommand)")
  }

  /// Tries to bind `port`, and returns the problem if that fails. `setting` is the name of the setting that
  /// chooses the port.
  private func portProblem(for port: UInt16, kinds: [Socket.Kind], setting: String) -> Finding? {
    let devices: [String?] = settings.interfaces.isEmpty ? [nil] : usable.map(\.name)
    let other: String = "choose another port with --\(setting) or \"\(setting)\" in \(settings.configFile)."
    do {
      for device in devices {
        for kind in kinds { _ = try Socket.bound(kind, port: port, device: device) }
      }
      return nil
    } catch {
      guard error.isPortTaken else {
        return .problem(.port, "\(error)", remedy: "Use --\(setting) to pick a port of 1024 or above.")
      }
      return .problem(
        .port, "port \(port) is in use by another program, or by a Ferry with another home",
        remedy: "Stop it (`sudo ss -tulpn sport = :\(port)` names it), or \(other)")
    }
  }

  private static func names(_ interfaces: [NetworkInterface]) -> String {
    interfaces.map { printable($0.name) }.joined(separator: ", ")
  }
}
