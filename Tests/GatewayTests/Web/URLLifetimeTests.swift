import FerryHome
import FerryTestSupport
import NearbyPlatform
import NearbyResources
import Testing

@testable import FerryGateways

/// A link ends with its network, and what the commands show is a link that works.
struct LinkNetworkTests {
  let desk: TestDevice

  init() async throws {
    desk = try await TestDevice("desk", on: LAN()[1])
    try await desk.lan[2].shell("ip address add 10.88.0.2/24 dev eth0")
  }

  private func move() async throws {
    try await desk.host.shell("ip address del 10.77.0.1/24 dev eth0; ip address add 10.88.0.1/24 dev eth0")
  }

  private func status(of link: String) async throws -> Int {
    try await Client(host: desk.lan[2], base: link)("GET", "/info").status
  }

  private func page() async throws -> String { String(try await desk.run(["page"]).output.dropLast()) }

  private func waitForEnd(in process: TestProcess) async throws {
    try await process.waitForEvent("notice") { $0["message"]?.contains("left its network") == true }
  }

  @Test func thePageEndsWithItsNetwork() async throws {
    let process = try await desk.serve()
    let old = try await page()
    #expect(try await status(of: old) == 200)
    try await move()
    #expect([0, 403].contains(try await status(of: old.replacing("10.77", with: "10.88"))))
    try await waitForEnd(in: process)
    #expect(try await !desk.host.shell("ss -Hltn").contains(":23780"))
    #expect(try await !desk.run(["status"]).output.contains("http:"))
    let new = try await page()
    #expect(try await status(of: new) == 200)
    #expect(try await status(of: old.replacing("10.77", with: "10.88")) == 403)
  }

  @Test func aShareEndsWithItsNetwork() async throws {
    let (process, _) = try await desk.share([desk.home.write("a", "a")])
    try await move()
    try await waitForEnd(in: process)
    #expect(try await process.waitForExit().status == 0)
  }

  /// The second network may well give out the same address as the first.
  @Test(arguments: ["web", "share"], [true, false])
  func withWebSetTheNextNetworkGetsANewLink(key: String, keepsAddress: Bool) async throws {
    try desk.home.write("config.json", #"{"web": true}"#)
    let process = try await desk.serve(key == "web" ? ["run"] : ["share", desk.home.write("a", "a")])
    let old = try #require(try await process.waitForEvent("ready")[key])
    if keepsAddress {
      try await desk.host.setPlugged(false)
      try await waitForEnd(in: process)
      try await desk.host.setPlugged(true)
    } else {
      try await move()
    }
    let new = try #require(try await process.waitForEvent("link")[key])
    #expect(try await status(of: new) == 200)
    #expect(try await status(of: String(new.dropLast(26) + old.suffix(26))) == 403)
    #expect(try await desk.run(["status"]).output.contains(new))
    if key == "web" { #expect(try await page() == new) }
  }

  @Test func aPageThatWasTurnedOffBetweenTwoNetworksStaysOff() async throws {
    let process = try await desk.serve(["run", "--web"])
    // The share's new link tells when the network's return has been noticed.
    let share = try await desk.serve(
      ["share", desk.home.write("a", "a")], options: .init(environment: ["FERRY_WEB": "true"]))
    try await desk.host.setPlugged(false)
    for command in [process, share] { try await waitForEnd(in: command) }
    #expect(try await desk.run(["page", "off"]).status == 0)
    try await desk.host.setPlugged(true)
    try await share.waitForEvent("link")
    let status = try await desk.run(["status"]).output
    #expect(status.contains("Serving share") && !status.contains("Serving web"))
  }

  @Test func aServiceThatStartsBeforeTheNetworkShowsItsAddressLater() async throws {
    try await desk.host.shell("ip address del 10.77.0.1/24 dev eth0")
    let process = try await desk.serve(["run", "--web"])
    try await desk.host.shell("ip address add 10.88.0.1/24 dev eth0")
    let link = try await page()
    #expect(try await status(of: link) == 200)
    #expect(try await process.waitForEvent("link")["web"] == link)
    #expect(try await desk.run(["status"]).output.contains(link))
  }

  @Test func theDefaultRouteComesFirstAndAContainerEndsNothing() async throws {
    try desk.lan.addCable(1, rate: "100mbit")
    try await desk.host.shell(
      """
      ip link add docker0 up type bridge
      ip link add veth1 up master docker0 type veth peer name veth0
      ip link set veth0 up
      ip address add 10.99.0.1/24 dev docker0
      ip address add 10.88.0.1/24 dev eth0
      ip route add default via 10.77.1.2 metric 200
      """)
    try await waitUntil("every carrier") {
      try await desk.host.shell("ip -br link").ranges(of: " UP ").count == 5
    }
    let process = try await desk.serve()
    let link = try await page()
    #expect(link.hasPrefix("http://10.77.1.1:"))
    try await desk.host.shell("ip link del docker0; ip route add default via 10.88.0.2 metric 100")
    #expect(try await page() == link.replacing("10.77.1.1", with: "10.88.0.1"))
    #expect(try await status(of: link) == 200)
    try await process.waitForEvent("link") { $0["web"]?.contains("10.88.0.1") == true }
    // Only a route changes here.
    try await desk.host.shell("ip route del default via 10.88.0.2")
    try await process.waitForEvent("link") { $0["web"] == link }
  }

  @Test func aFurtherNamedInterfaceServesThePageAShareAndLocalSend() async throws {
    let named = ["--interface", "eth0", "--interface", "eth1"]
    let process = try await desk.serve(["run", "--localsend"] + named)
    let link = try await page()
    let (share, client) = try await desk.share([desk.home.write("a", "a")] + named)
    try desk.lan.addCable(1, rate: "100mbit")
    for url in [link, client.base, "https://10.77.0.1:53317/api/localsend/v2"] {
      let moved = url.replacing("10.77.0.1", with: "10.77.1.1")
      try await waitUntil("an answer from \(moved)") { try await status(of: moved) == 200 }
    }
    // Whichever of the two bound the new listener, the other holds it too.
    try await process.kill()
    try await waitUntil("the share alone") {
      try await status(of: client.base.replacing("10.77.0.1", with: "10.77.1.1")) == 200
    }
    #expect(!share.output.contains("every interface"))
  }
}

/// The idle hour, shortened to seconds.
struct LinkIdleTests {
  private static let idle: Duration = .seconds(3)

  private func hasEnded(_ desk: InProcessGateways) -> Bool {
    desk.events.withLock {
      $0.contains { if case .notice(let text) = $0 { text.contains("nobody has used") } else { false } }
    }
  }

  /// Runs a share that nobody asks for, which takes as long as a link may be idle.
  private func waitOutAnIdleShare(beside desk: InProcessGateways) async throws {
    let file = try await Resource.file(at: LocalPath(desk.home.write("shared", "a"))).scanned()
    let lifetime = URLLifetime(service: desk.service, idle: Self.idle) { _ in }
    let share = try await WebShare(file, lifetime: lifetime, expiry: nil, mayMove: true)
    let client = Client(base: try #require(share.urls.first))
    #expect(try await client("GET", "/items/0").text == "a")
    await share.run()
    #expect(try await client("GET", "/items/0").status == 0)
  }

  @Test func anIdleLinkEndsButNotDuringAnUpload() async throws {
    try await withGateways(urlIdle: Self.idle) { desk in
      let file = try await desk.web.offer(["a": 4]) + "/0"
      let upload = try desk.web.begin("PUT", file, length: 4, sending: "01")
      try await waitUntil("two bytes") { try await desk.web("GET", file).json["offset"] as? Int == 2 }
      try await waitOutAnIdleShare(beside: desk)
      try upload.type("23")
      try await upload.waitForText("HTTP/1.1 200")
      try await waitUntil("the page to end") {
        desk.events.withLock {
          $0.contains { if case .notice(let text) = $0 { text.contains("ferry page") } else { false } }
        }
      }
      #expect(try await desk.web("GET").status == 0)
    }
  }

  @Test func withWebSetAnIdleLinkStays() async throws {
    try await withGateways(urlIdle: .zero, isWebSet: true) { desk in
      let file = try await desk.web.offer(["a": 1]) + "/0"
      #expect(try await desk.web("PUT", file, body: [1]).status == 200)
      #expect(!hasEnded(desk))
    }
  }
}
