import FerryTestSupport
import Testing

extension BrowserTests {
  /// With `--interface`, the interface itself comes late, and is later removed and made again.
  @Test(arguments: [[], ["--interface", "eth1"]])
  func aServiceFollowsTheNetworkWithoutARestart(options: [String]) async throws {
    let lan = try LAN()
    let desk = try await TestDevice("desk", on: lan[1])
    let phone = try await TestDevice("phone", on: lan[2])
    try await desk.trust(phone)
    try await phone.trust(desk)
    for host in [desk.host, phone.host] { try await host.shell("ip link del eth0") }
    let files = try Scratch()
    let service = try desk.start(
      ["run", "--web", "--localsend", "--accept", "all"] + options, options: .init(terminalColumns: 100))
    try await service.waitForText("There is no QR code")
    try await service.waitForText("Serving web")
    #expect(service.qrCodes.isEmpty)
    #expect(service.output.contains("waits for it to appear") == !options.isEmpty)
    #expect(try await desk.run(["receive"] + options).errors.contains("already running"))

    func expectEverythingToWork(at host: String, round: Int) async throws {
      try await waitUntil("URL number \(round) from \(service.transcript)") {
        service.output.ranges(of: "Serving web: http://10.").count == round
      }
      let url = try await scan(#require(service.qrCodes.last))
      #expect(url.hasPrefix("http://\(host):"))
      let browser = try await Browser(on: phone.host, opening: url)
      try await browser.choose([files.write("browser \(round)", "b")], in: "files")
      try await browser.waitForText("1 of 1 file sent")
      // Both are found by multicast.
      for (name, peer) in [("ferry", "desk"), ("localsend", "localsend:desk")] {
        let file = try files.write("\(name) \(round)", name)
        let outcome = try await phone.run(["send", file, "--to", peer, "--timeout", "80"])
        #expect(outcome.status == 0, "\(outcome)")
      }
      #expect(try await differences(between: files.path, and: desk.home["Inbox"]) == "")
    }

    try lan.addCable(1, rate: "1gbit")
    try await expectEverythingToWork(at: "10.77.1.1", round: 1)
    for host in [phone.host, desk.host] {
      try await host.shell("ip address flush dev eth1; ip address add 10.88.0.\(host.number)/24 dev eth1")
    }
    try await expectEverythingToWork(at: "10.88.0.1", round: 2)
    try await desk.host.shell("ip link del eth1")
    try lan.addCable(1, rate: "1gbit")
    try await expectEverythingToWork(at: "10.77.1.1", round: 3)
  }
}
