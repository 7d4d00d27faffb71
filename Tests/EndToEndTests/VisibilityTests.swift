import FerryTestSupport
import Foundation
import Testing

/// A laptop and a desktop that meet at home, and then elsewhere. Host 3 is the router and host 4 a stranger.
@Suite(.serialized) struct VisibilityTests {
  private enum Place: String {
    case home = "02:00:00:00:00:01"
    case cafe = "02:00:00:00:00:02"
  }

  private let lan: LAN
  private let laptop: TestDevice
  private let desktop: TestDevice
  private let stranger: TestDevice
  private let terminal = TestProcess.Options(terminalColumns: 200)

  init() async throws {
    lan = try LAN(hosts: 4)
    laptop = try await TestDevice("adas-laptop", on: lan[1])
    desktop = try await TestDevice("adas-desktop", on: lan[2])
    stranger = try await TestDevice("stranger", on: lan[4])
    for host in [1, 2] { try await lan[host].shell("ip route add default via \(lan[3].address)") }
    try await move(to: .home)
  }

  /// Both places use one prefix and one router address, as many real networks do.
  private func move(to place: Place, meanwhile: () async throws -> Void = {}) async throws {
    for host in [1, 2] {
      try await lan[host].setPlugged(false)
      try await waitUntil("the link to be down") {
        try await !lan[host].shell("ip link show eth0").contains("state UP")
      }
      try await lan[host].shell("ip neigh flush all")
    }
    try await lan[3].shell("ip link set eth0 address \(place.rawValue)")
    try await meanwhile()
    for host in [1, 2] {
      try await lan[host].setPlugged(true)
      try await waitUntil("the link") { try await lan[host].shell("ip link show eth0").contains("state UP") }
    }
  }

  /// Trusts by ID and runs both services, which is all that it takes to share a secret.
  private func meetAtHome() async throws -> (laptop: TestProcess, desktop: TestProcess) {
    try await laptop.trust(desktop)
    try await desktop.trust(laptop)
    let services = (laptop: try await laptop.serve(), desktop: try await desktop.serve())
    try await drop("at-home")
    return services
  }

  @discardableResult
  private func drop(_ name: String) async throws -> Duration {
    try await ContinuousClock().measure {
      try laptop.home.write("Outbox/@\(desktop.name)/\(name)", name)
      try await waitUntil("\(name) to arrive") { desktop.home.exists("Inbox/\(name)") }
    }
  }

  private func levels(of device: TestDevice) async throws -> [String] {
    let event = try #require(try await device.succeed("visibility", "--json").events.first)
    return try #require(event.fields["networks"] as? [[String: Any]]).map {
      "\($0["level"] ?? "") \($0["reason"] ?? "")"
    }
  }

  private func waitForLevels(_ expected: String..., of device: TestDevice) async throws {
    var last: [String] = []
    try await waitUntil("\(expected), not \(last)") {
      last = try await levels(of: device)
      return last == expected
    }
  }

  private func expectNothingNames(_ device: TestDevice, in capture: Capture) {
    let id = device.id.filter { $0 != "-" }
    for text in [device.name, ProcessInfo.processInfo.hostName + "\u{5}local", String(id.prefix(8))] {
      #expect(!capture.holds(text), "\(text) was sent")
    }
  }

  @Test func aListenerAtTheCafeLearnsNothingThatLinksTwoVisits() async throws {
    let atHome = try await Capture(on: laptop.host)
    var services = try await meetAtHome()
    try await waitUntil("the name to be announced at home") { atHome.holds(laptop.name) }
    #expect(atHome.holds(laptop.id.filter { $0 != "-" }) && atHome.holds([10, 77, 0, 2]))
    try await services.desktop.kill(SIGTERM)

    // The laptop's service runs on while it is carried there.
    var captures: [Capture] = []
    try await move(to: .cafe) {
      try await lan[2].shell(
        "ip addr flush dev eth0; ip addr add 10.77.0.22/24 dev eth0; ip addr add fe80::22/64 dev eth0 nodad;"
          + "ip route add default via \(lan[3].address)")
      captures.append(try await Capture(on: laptop.host))
    }
    services.desktop = try await desktop.serve()
    let cold = try await drop("first")
    let warm = try await drop("second")
    for service in [services.laptop, services.desktop] { try await service.kill(SIGTERM) }
    let firstVisit = (words: captures[0].words, tags: captures[0].tags)

    captures.append(try await Capture(on: laptop.host))
    try await laptop.trust(stranger)
    services = (try await laptop.serve(), try await desktop.serve())
    let restarted = try await drop("third")
    try await waitUntil("a tag") { !captures[1].tags.isEmpty }
    // A further paired device changes the tag.
    let friend = try await stranger.serve(["receive", "--accept", "all"])
    try await laptop.succeed("send", "--text", "hi", "--to", stranger.target)
    try await waitUntil("another tag") { captures[1].tags.count >= 2 }
    let renewed = try await drop("fourth")
    for service in [services.laptop, services.desktop, friend] { try await service.kill(SIGTERM) }
    for time in [cold, warm, restarted, renewed] { #expect(time < .seconds(3)) }

    expectNothingNames(laptop, in: captures[0])
    #expect(!captures[0].holds(desktop.name))
    #expect(!captures[0].holds([10, 77, 0, 2]), "the desktop's address at home was called for")
    #expect(!firstVisit.tags.isEmpty && firstVisit.words.isDisjoint(with: captures[1].words))
    // Any mark that two tags shared would show as a common piece, at one of the five offsets of base 32.
    let pieces = captures[0].tags.flatMap { tag in (0...195).map { tag.dropFirst($0).prefix(10) } }
    #expect(Set(pieces).count == pieces.count)
  }

  @Test func aUserWhoIsNotSeenIsToldWhy() async throws {
    try await laptop.trust(desktop)
    let service = try await laptop.serve()
    #expect(try await levels(of: laptop) == ["everyone first-network"])
    try await move(to: .cafe)
    try await waitForLevels("trusted other-network", of: laptop)
    try await service.waitForEvent("visibility") { $0["level"] == "trusted" && $0.number("visible") == 0 }
    for command in ["status", "visibility", "doctor"] {
      let said = try await laptop.run([command]).output
      for part in [
        "trusted devices only", "first ran on another", "adas-desktop cannot", "visibility everyone",
      ] {
        #expect(said.contains(part), "\(command): \(said)")
      }
    }
  }

  @Test func aLevelIsRememberedForItsNetworkAcrossRestarts() async throws {
    var service = try await laptop.serve()
    try await laptop.succeed("visibility", "off")
    try await service.waitForEvent("visibility") { $0["level"] == "off" }
    try await service.kill(SIGTERM)
    let capture = try await Capture(on: laptop.host)
    service = try await laptop.serve()
    #expect(try await levels(of: laptop) == ["off chosen"])
    #expect(try await !stranger.succeed("peers").output.contains(laptop.name))
    expectNothingNames(laptop, in: capture)

    try await move(to: .cafe)
    try await waitForLevels("trusted other-network", of: laptop)
    try await laptop.succeed("visibility", "on")
    try await waitUntil("the name at the cafe") { capture.holds(laptop.name) }
    try await move(to: .home)
    try await waitForLevels("off chosen", of: laptop)
    try await laptop.succeed("visibility", "everyone", "--for", "2s")
    try await waitForLevels("off chosen", of: laptop)
    try await service.kill(SIGTERM)
    try await move(to: .cafe)
    #expect(try await levels(of: laptop) == ["everyone chosen"])
  }

  @Test func eachOfTwoNetworksAtOnceHasItsOwnLevel() async throws {
    let services = try await meetAtHome()
    let second = try await Capture(on: laptop.host, interface: "eth1")
    try lan.addCable(1, rate: "1gbit")
    try await waitForLevels("everyone first-network", "trusted other-network", of: laptop)
    try await waitUntil("a tag on the second network") { !second.tags.isEmpty }
    try await waitUntil("the name on the first") {
      try await stranger.succeed("peers").output.contains(laptop.name)
    }
    try await laptop.succeed("visibility", "off", "--interface", "eth0")
    #expect(try await levels(of: laptop) == ["off chosen", "trusted other-network"])
    try await services.laptop.kill(SIGTERM)
    expectNothingNames(laptop, in: second)
  }

  @Test(arguments: ["forget", "block"])
  func aDeviceThatIsNoLongerTrustedNoLongerRecognisesTheTag(command: String) async throws {
    let services = try await meetAtHome()
    // A second paired device keeps the laptop advertising.
    try await laptop.trust(stranger)
    let friend = try await stranger.serve(["receive", "--accept", "all"])
    try await laptop.succeed("send", "--text", "hi", "--to", stranger.target)
    try await laptop.succeed("visibility", "trusted")
    try await services.desktop.kill(SIGTERM)
    let watcher = try await desktop.serve(["watch"])
    let capture = try await Capture(on: laptop.host)
    try await watcher.waitForEvent("peer-found") { $0["id"] == laptop.id }
    try await waitUntil("a tag") { !capture.tags.isEmpty }

    try await laptop.succeed(command, desktop.name)
    try await waitUntil("another tag") { capture.tags.count >= 2 }
    try await watcher.kill(SIGTERM)
    // `peers` would also call the addresses that it remembers.
    try await laptop.host.drop("tcp dport 23779")
    let listed = try await desktop.succeed("peers", "--json").events.filter { $0["id"] == laptop.id }
    #expect(listed.map { $0.number("nearby") } == [0])
    withExtendedLifetime((services, friend)) {}
  }

  @Test(arguments: [["--hidden"], []])
  func aStrangersDoctorLearnsNeitherTheNameNorTheAcceptMode(options: [String]) async throws {
    if options.isEmpty { try await laptop.succeed("visibility", "trusted") }
    let service = try await laptop.serve(["run", "--accept", "all"] + options)
    let said = try await stranger.run(["doctor", laptop.host.address]).output
    #expect(said.contains("tells strangers nothing"), "\(said)")
    #expect(!said.contains(laptop.name) && !said.contains("from anyone"), "\(said)")
    try await laptop.succeed("visibility", "on")
    let open = try await stranger.run(["doctor", laptop.host.address]).output
    #expect(open.contains(laptop.name) && open.contains("from anyone"), "\(open)")
    withExtendedLifetime(service) {}
  }

  private func pairOnTerminals() async throws {
    let sides = [
      try laptop.start(["pair"], options: terminal), try desktop.start(["pair"], options: terminal),
    ]
    try await sides[0].waitForText(desktop.name)
    try sides[0].type("\r")
    for side in sides {
      try await side.waitForText("Same code on both devices?")
      try side.type("y\r")
    }
    for side in sides { #expect(try await side.waitForExit().status == 0, "\(side.transcript)") }
  }

  @Test func twoNewUsersPairAndSendAsTheREADMESays() async throws {
    try await pairOnTerminals()
    let services = try [laptop, desktop].map { try $0.start(["run"], options: terminal) }
    for service in services { try await service.waitForText("Watching") }
    try laptop.home.write("Outbox/photo", "a photo")
    try await waitUntil("the photo") { desktop.home.exists("Inbox/photo") }
    withExtendedLifetime(services) {}
  }

  @Test func twoUsersPairOnAnyNetworkAndThenFindEachOtherUnattended() async throws {
    for device in [laptop, desktop] { try await device.serve().kill(SIGTERM) }
    try await move(to: .cafe)
    try await pairOnTerminals()
    try await lan[2].shell(
      "ip addr flush dev eth0; ip addr add 10.77.0.22/24 dev eth0; ip route add default via \(lan[3].address)"
    )
    let services = [try await laptop.serve(), try await desktop.serve()]
    #expect(try await levels(of: desktop) == ["trusted other-network"])
    try await drop("photo")
    for service in services { try await service.kill(SIGTERM) }
    let attended = try laptop.start(["run"], options: terminal)
    try await attended.waitForText("Receiving as")
    #expect(try await levels(of: laptop) == ["everyone attended"])
  }

  @Test func aHiddenDeviceIsCalledAgainOnTheNetworkWhereItAnswered() async throws {
    try await laptop.serve().kill(SIGTERM)
    try await move(to: .cafe)
    try await laptop.trust(desktop)
    try await desktop.trust(laptop)
    let service = try await desktop.serve(["receive", "--hidden"])
    try await laptop.succeed("send", "--text", "one", "--to", desktop.target)
    try await laptop.succeed("send", "--text", "two", "--to", desktop.name)
    try await service.waitForEvent("received", count: 2)
  }

  @Test func aChatAdvertisesAsTheServiceDoes() async throws {
    let services = try await meetAtHome()
    for service in [services.laptop, services.desktop] { try await service.kill(SIGTERM) }
    try await move(to: .cafe)
    let capture = try await Capture(on: desktop.host)
    // On another port, only discovery can lead to it.
    let guest = try await desktop.serve(["chat", "--port", "24000"])
    let host = try await laptop.serve(["chat", "--to", desktop.name])
    for member in [host, guest] { try await member.waitForEvent("joined") }
    expectNothingNames(desktop, in: capture)
    try await desktop.succeed("visibility", "everyone")
    try await waitUntil("the chat to give its name") { capture.holds(desktop.name) }
  }

  @Test func throughTheSystemDaemonATagHasAHostNameOfItsOwn() async throws {
    let avahi = try await SystemAvahi(on: desktop.host)
    let daemon = try await avahi.startDaemon()
    let services = try await meetAtHome()
    func host(ofRecordWith text: String) async throws -> String {
      try await eventually("a record with \(text)") {
        // It never ends if a record is withdrawn while it is being resolved.
        let lines = try await desktop.host.shell("timeout 5 avahi-browse -rpt _ferry._tcp || true").split(
          separator: "\n")
        return lines.first { $0.contains(text) }.map { String($0.split(separator: ";")[6]) }
      }
    }
    #expect(try await host(ofRecordWith: "_name=\(desktop.name)") == "daemon2.local")
    try await services.laptop.kill(SIGTERM)
    try await desktop.succeed("visibility", "trusted")
    #expect(try await host(ofRecordWith: "_nonce=").wholeMatch(of: /[0-9a-f]{16}\.local/) != nil)
    let watcher = try await laptop.serve(["watch"])
    try await watcher.waitForEvent("peer-found") { $0["id"] == desktop.id }
    withExtendedLifetime((daemon, services)) {}
  }

  @Test func aRequestToPairCanBeDeclined() async throws {
    let service = try await laptop.serve()
    for words in [[], [stranger.name], ["--all"]] {
      let asking = try stranger.start(["pair", laptop.host.address])
      try await waitUntil("the request") {
        try await laptop.succeed("status").output.contains("Asking to pair")
      }
      #expect(try await laptop.run(["decline"] + words).status == 0)
      let outcome = try await asking.waitForExit()
      #expect(outcome.status != 0 && outcome.errors.contains("declined to pair"), "\(outcome)")
    }
    #expect(try await laptop.run(["decline"]).status != 0)
    withExtendedLifetime(service) {}
  }

  @Test(arguments: [true, false]) func aHiddenReceiverTakesNoPartInPassingOn(isHidden: Bool) async throws {
    var receivers: [TestProcess] = []
    for (device, options) in [(desktop, isHidden ? ["--hidden"] : []), (stranger, [])] {
      try await laptop.trust(device, withAddress: true)
      try await device.trust(laptop)
      receivers.append(try await device.serve(["receive", "--verbose"] + options))
    }
    let film = try laptop.home.write("film", randomBytes: 16 << 20)
    try await laptop.host.limitRate("40mbit")
    try await laptop.succeed("send", film, "--to", desktop.name, "--to", stranger.name)
    try await receivers[1].waitForEvent("received")
    #expect(receivers[1].output.contains(desktop.name) == !isHidden)
  }
}
