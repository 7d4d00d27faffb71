import FerryTestSupport
import Testing

/// `ferry share` and `ferry run --web` of one home, on one port.
struct SharedPortTests {
  let desk: TestDevice
  let files: Scratch

  init() async throws {
    desk = try await TestDevice("desk", on: LAN()[1])
    files = try Scratch()
    try files.write("a", "shared")
  }

  private func start(_ kind: String) async throws -> (process: TestProcess, client: Client) {
    if kind == "share" { return try await desk.share([files["a"]]) }
    let process = try await desk.serve(["run", "--web", "--accept", "all"])
    return (process, Client(host: desk.lan[2], base: try await process.waitForEvent("ready")["web"] ?? ""))
  }

  /// Several times, since either process may be the one that accepts a connection.
  private func expectWorking(_ kind: String, _ client: Client) async throws {
    #expect(client.base.hasPrefix("http://10.77.0.1:23780/"))
    for _ in 0..<4 {
      if kind == "share" {
        #expect(try await client("GET", "/items/0").text == "shared")
      } else {
        #expect(try await client("PUT", client.offer(["b": 1]) + "/0", body: [1]).status == 200)
      }
    }
  }

  @Test(arguments: [["share", "web"], ["web", "share"]], [0, 1])
  func eitherMayStartOrEndFirst(kinds: [String], ending: Int) async throws {
    let sites = [try await start(kinds[0]), try await start(kinds[1])]
    for (kind, site) in zip(kinds, sites) { try await expectWorking(kind, site.client) }
    try await sites[ending].process.kill(kinds[0] == "share" ? 9 : 15)
    try await expectWorking(kinds[1 - ending], sites[1 - ending].client)
    #expect(try await sites[ending].client("GET").status == 403)
    let again = try await start(kinds[ending])
    try await expectWorking(kinds[ending], again.client)
    #expect(again.process.isRunning)
  }

  @Test func sharesThatStartTogetherAllGetThePort() async throws {
    let shares = try (0..<4).map { _ in try desk.start(["share", "--json", files["a"]]) }
    for share in shares {
      let link = try await share.waitForEvent("ready")["share"] ?? ""
      try await expectWorking("share", Client(host: desk.lan[2], base: link))
    }
  }

  @Test func aStoppedCommandHoldsUpNoOther() async throws {
    let share = try await start("share")
    let web = try await start("web")
    share.process.signal(19)
    try await expectWorking("web", web.client)
    share.process.signal(18)
    try await expectWorking("share", share.client)
  }

  @Test func aConnectionThatIsUsedAgainFindsTheOtherSite() async throws {
    let share = try await start("share")
    let web = try await start("web")
    let output = try await desk.lan[2].shell(
      "curl --silent --location \(web.client.base)/info \(share.client.base)/items/0")
    #expect(output == #"{"name":"desk"}shared"#)
  }

  @Test func aRequestThatComesInPiecesIsPassedOn() async throws {
    let share = try await start("share")
    let web = try await start("web")
    let client = try desk.lan[2].start([
      "bash", "-c", "exec 3<>/dev/tcp/10.77.0.1/23780; cat <&3 & exec cat >&3",
    ])
    // So that the other command accepts it.
    share.process.signal(19)
    let token = share.client.base.suffix(26)
    try client.type("GET /\(token.prefix(10))")
    try await waitUntil("the first piece, unread") {
      try await desk.host.shell("ss -Htnp state established sport :23780").contains(/^15 .*ferry/)
    }
    share.process.signal(18)
    try client.type("\(token.dropFirst(10))/items/0 HTTP/1.1\r\nHost: ferry\r\n\r\n")
    try await client.waitForText("shared")
    #expect(web.process.isRunning)
  }

  @Test func aShareThatKeepsToAnInterfaceIsNotReachedThroughAnother() async throws {
    let web = try await start("web")
    let (process, local) = try await desk.share([files["a"], "--interface", "lo"])
    let outside = Client(host: desk.lan[2], base: "http://10.77.0.1:23780/\(local.base.suffix(26))")
    #expect(try await outside("GET", "/items/0").status == 403)
    #expect(try await Client(host: desk.host, base: local.base)("GET", "/items/0").text == "shared")
    #expect(process.isRunning && web.process.isRunning)
  }
}
