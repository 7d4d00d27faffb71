import FerryTestSupport
import Foundation
import NearbyPlatform
import Testing

private let type = "_ferry._tcp"
private let backEnds: [ServiceDiscovery.BackEnd] = [.embedded, .daemon]

private func record(_ instance: String, port: UInt16 = 4000) -> ServiceRecord {
  ServiceRecord(instance: instance, type: type, port: port, text: [Array("v=1".utf8), Array("n=é".utf8)])
}

/// What a browse has reported and not taken back.
private final class Neighbours: Sendable {
  private let services = Locked<[ResolvedService]>([])

  init(_ discovery: ServiceDiscovery) throws {
    _ = try discovery.browse(type: type) { [self] event in
      services.withLock { services in
        func remove(_ instance: String, _ interface: UInt32, _ isIPv6: Bool) {
          services.removeAll {
            ($0.instance, $0.interface, $0.isIPv6Transport) == (instance, interface, isIPv6)
          }
        }
        switch event {
        case .resolved(let service):
          remove(service.instance, service.interface, service.isIPv6Transport)
          services.append(service)
        case .removed(let instance, let interface, let isIPv6): remove(instance, interface, isIPv6)
        case .failed: break
        }
      }
    }
  }

  var all: [ResolvedService] { services.withLock { $0 } }

  @discardableResult
  func find(_ matches: (ResolvedService) -> Bool) async throws -> ResolvedService {
    try await eventually("a service among \(all)") { all.first(where: matches) }
  }

  func waitUntilGone(_ instance: String) async throws {
    try await waitUntil("\(instance) to go") { !all.contains { $0.instance == instance } }
  }
}

/// Runs `body` with a daemon on `host` when that is the back end under test.
private func using(_ backEnd: ServiceDiscovery.BackEnd, on host: LabHost, _ body: () async throws -> Void)
  async throws
{
  let system = backEnd == .daemon ? try await SystemAvahi(on: host) : nil
  let daemon = try await system?.startDaemon()
  try await body()
  withExtendedLifetime((system, daemon)) {}
}

extension LabHost {
  fileprivate func discovery(interfaces: [String] = []) throws -> ServiceDiscovery {
    try enter { try ServiceDiscovery(interfaces: interfaces, observer: NetworkObserver()) }
  }
}

@Suite struct DiscoveryTests {
  @Test(arguments: backEnds)
  func hostsSeeEachOthersServicesChangesAndGoodbyes(backEnd: ServiceDiscovery.BackEnd) async throws {
    try await inOwnProcess(hosts: 2, variant: "\(backEnd)") { lan, _ in
      try await using(backEnd, on: lan[1]) {
        let one = try lan[1].discovery()
        let two = try lan[2].discovery()
        #expect(one.backEnd == backEnd && two.backEnd == .embedded)
        let seenByOne = try Neighbours(one)
        let seenByTwo = try Neighbours(two)
        let first = try one.publish(record("one"))
        let second = try two.publish(record("two"))

        let found = try await seenByTwo.find { $0.instance == "one" && !$0.isIPv6Transport }
        #expect(found.address == "10.77.0.1" && found.port == 4000 && found.text == record("one").text)
        try await seenByOne.find { $0.instance == "two" && $0.address == "10.77.0.2" }

        try first.update(text: [[0, 255]])
        try await seenByTwo.find { $0.instance == "one" && $0.text == [[0, 255]] }
        second.withdraw()
        try await seenByOne.waitUntilGone("two")
        one.stop()
        try await seenByTwo.waitUntilGone("one")
        #expect(throws: DiscoveryError.self) { try one.publish(record("late")) }
        two.stop()
      }
    }
  }

  @Test func shuttingDownTheEmbeddedResponderSaysGoodbye() async throws {
    try await inOwnProcess(hosts: 2) { lan, _ in
      let one = try lan[1].discovery()
      let two = try lan[2].discovery()
      let seen = try Neighbours(two)
      _ = try one.publish(record("one"))
      try await seen.find { $0.instance == "one" }
      one.stop()
      one.stop()
      try await seen.waitUntilGone("one")
      two.stop()
    }
  }

  @Test(arguments: backEnds)
  func aBareCableWithOnlyLinkLocalAddressesIsEnough(backEnd: ServiceDiscovery.BackEnd) async throws {
    try await inOwnProcess(hosts: 2, hasIPv4: false, variant: "\(backEnd)") { lan, _ in
      try await using(backEnd, on: lan[1]) {
        let one = try lan[1].discovery()
        let two = try lan[2].discovery()
        _ = try one.publish(record("one"))
        _ = try two.publish(record("two"))
        try await Neighbours(two).find { $0.instance == "one" && $0.address == "fe80::1%eth0" }
        try await Neighbours(one).find { $0.instance == "two" && $0.address == "fe80::2%eth0" }
      }
    }
  }

  @Test(arguments: backEnds)
  func confinedToLoopbackItNeitherSeesNorIsSeenOnTheLAN(backEnd: ServiceDiscovery.BackEnd) async throws {
    try await inOwnProcess(hosts: 2, variant: "\(backEnd)") { lan, _ in
      try await using(backEnd, on: lan[1]) {
        let listener = try lan[1].discovery(interfaces: ["lo"])
        let speaker = try lan[1].discovery(interfaces: ["lo"])
        let open = try lan[1].discovery()
        let remote = try lan[2].discovery()
        let inside = try Neighbours(listener)
        let outside = try Neighbours(remote)
        _ = try speaker.publish(record("inside"))
        _ = try remote.publish(record("remote"))
        try await inside.find { $0.instance == "inside" }
        try await Neighbours(open).find { $0.instance == "remote" }
        _ = try open.publish(record("later"))
        try await outside.find { $0.instance == "later" }
        try await inside.find { $0.instance == "later" }

        #expect(Set(inside.all.map(\.address)).isSubset(of: ["127.0.0.1", "::1"]))
        #expect(Set(outside.all.map(\.instance)).isSubset(of: ["remote", "later"]))
      }
    }
  }

  @Test(arguments: backEnds)
  func twoServicesOfOneNameOnOneHostAreBothFound(backEnd: ServiceDiscovery.BackEnd) async throws {
    try await inOwnProcess(hosts: 2, variant: "\(backEnd)") { lan, _ in
      try await using(backEnd, on: lan[1]) {
        let first = try lan[1].discovery()
        let second = try lan[1].discovery()
        let remote = try lan[2].discovery()
        let seen = try Neighbours(remote)
        _ = try first.publish(record("same", port: 1))
        try await seen.find { $0.port == 1 }
        _ = try second.publish(record("same", port: 2))
        #expect(try await seen.find { $0.port == 2 }.instance == "same #2")
        try await seen.find { $0.port == 1 && $0.instance == "same" }
        withExtendedLifetime((first, second, remote)) {}
      }
    }
  }

  @Test func aChangedAddressIsAnnounced() async throws {
    try await inOwnProcess(hosts: 2) { lan, _ in
      let one = try lan[1].discovery()
      let two = try lan[2].discovery()
      let seen = try Neighbours(two)
      _ = try one.publish(record("one"))
      try await seen.find { $0.address == "10.77.0.1" }
      try await lan[1].shell("ip -4 addr flush dev eth0; ip addr add 10.77.0.99/24 dev eth0")
      try await seen.find { $0.address == "10.77.0.99" }
      withExtendedLifetime((one, two)) {}
    }
  }

  @Test(arguments: backEnds)
  func aChosenInterfaceMayComeUpLater(backEnd: ServiceDiscovery.BackEnd) async throws {
    try await inOwnProcess(hosts: 2, variant: "\(backEnd)") { lan, _ in
      try await lan[1].shell("ip addr flush dev eth0")
      try await using(backEnd, on: lan[1]) {
        let one = try lan[1].discovery(interfaces: ["eth0"])
        let two = try lan[2].discovery()
        let seenByOne = try Neighbours(one)
        _ = try one.publish(record("one"))
        _ = try two.publish(record("two"))
        try await lan[1].shell("ip addr add 10.77.0.1/24 dev eth0")
        try await Neighbours(two).find { $0.instance == "one" }
        try await seenByOne.find { $0.instance == "two" }
        withExtendedLifetime((one, two)) {}
      }
    }
  }

  @Test func discoveryOutlivesTheDaemonAndReturnsToIt() async throws {
    try await inOwnProcess(hosts: 2) { lan, _ in
      let system = try await SystemAvahi(on: lan[1])
      var daemon = try await system.startDaemon()
      let one = try lan[1].discovery()
      let two = try lan[2].discovery()
      let seenByOne = try Neighbours(one)
      let seenByTwo = try Neighbours(two)
      let publication = try one.publish(record("one"))
      try await seenByTwo.find { $0.instance == "one" }

      try await daemon.kill()
      try await waitUntil("the embedded responder") { one.backEnd == .embedded }
      try publication.update(text: [[1]])
      try await seenByTwo.find { $0.text == [[1]] }
      _ = try two.publish(record("two"))
      try await seenByOne.find { $0.instance == "two" }

      daemon = try await system.startDaemon()
      one.refresh()
      try await waitUntil("the daemon") { one.backEnd == .daemon }
      try publication.update(text: [[2]])
      try await seenByTwo.find { $0.text == [[2]] }
      one.stop()
      withExtendedLifetime((system, daemon, two)) {}
    }
  }

  @Test(arguments: backEnds)
  func otherImplementationsResolveTheService(backEnd: ServiceDiscovery.BackEnd) async throws {
    try await inOwnProcess(hosts: 3, variant: "\(backEnd)") { lan, _ in
      try await using(backEnd, on: lan[1]) {
        let one = try lan[1].discovery()
        _ = try one.publish(record("one"))
        let zeroconf = try lan[3].start([
          "/usr/bin/python3", "-uc",
          """
          import zeroconf
          info = zeroconf.Zeroconf().get_service_info("\(type).local.", "one.\(type).local.", 60000)
          print(info.parsed_addresses()[0], info.port, info.properties[b"v"], info.server)
          """,
        ])
        try await using(.daemon, on: lan[2]) {
          let browser = try lan[2].start(["stdbuf", "-oL", "avahi-browse", "--resolve", "--parsable", type])
          try await browser.waitForText(";10.77.0.1;4000;")
        }
        try await zeroconf.waitForText("10.77.0.1 4000 b'1' \(backEnd == .daemon ? "daemon1" : "ferry-")")
        one.stop()
      }
    }
  }

  @Test func recordsThatDNSCannotCarryAreRefused() throws {
    try requireLab()
    let discovery = try ServiceDiscovery(interfaces: ["lo"])
    defer { discovery.stop() }
    let bad = [
      record(""), record(String(repeating: "x", count: 64)), record("a\0b"),
      ServiceRecord(instance: "a", type: "ferry", port: 1, text: []),
      ServiceRecord(instance: "a", type: type, port: 1, text: [Array(repeating: 1, count: 256)]),
      ServiceRecord(
        instance: "a", type: type, port: 1, text: Array(repeating: Array(repeating: 1, count: 255), count: 40)
      ),
    ]
    for record in bad { #expect(throws: DiscoveryError.self) { try discovery.publish(record) } }
    #expect(throws: DiscoveryError.self) { try discovery.browse(type: "") { _ in } }
  }
}
