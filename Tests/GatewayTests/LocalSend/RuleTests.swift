import FerryTestSupport
import Testing

/// A device's rules, `by-sender`, `keep-free` and groups hold for the gateways too.
struct RuleTests {
  private func upload(_ name: String, with client: Client) async throws {
    let path = try await client.prepare([offered(name, size: 5)]).uploadPath()
    #expect(try await client("POST", path, body: Array("hello".utf8)).status == 200)
  }

  @Test func aPhoneHasItsFolderAndItsRulesAndANamesakeHasNeither() async throws {
    var desk = try await Receiver(["--localsend", "--web", "--by-sender"])
    let phone = try await AppIdentity()
    let namesake = try await AppIdentity()
    func ferry(_ arguments: String...) async throws {
      #expect(try await desk.device.run(arguments).status == 0)
    }
    try await ferry("trust", "localsend:\(phone.fingerprint)", "--as", "Phone")
    for identity in [namesake, phone] {
      desk.localsend.identity = identity
      try await upload("a", with: desk.localsend)
    }
    let path = try await desk.web.offer(["b": 5])
    try await desk.web("PUT", path + "/0", body: Array("hello".utf8))
    #expect(desk.home.list("Inbox") == ["Phone", "Unpaired"] && desk.home.list("Inbox/Phone") == ["a"])
    #expect(
      desk.home.list("Inbox/Unpaired") == [
        "Phone (\(namesake.fingerprint.prefix(8)))", "browser (10.77.0.2)",
      ])

    try await ferry("device", "phone", "--inbox", desk.home["Pictures"], "--max-size", "5B")
    try await upload("c", with: desk.localsend)
    #expect(try await desk.localsend.prepare([offered("d", size: 6)]).status == 403)
    #expect(desk.home.list("Pictures") == ["c"])

    try await ferry("device", "phone", "--ask")
    let client = desk.localsend
    async let reply = client.prepare([offered("e", size: 5)])
    try await desk.process.waitForEvent("offer") { $0["state"] == "offered" }
    try await ferry("decline")
    #expect(try await reply.status == 403)
  }

  @Test func aFileThatIsSkippedIsNotCalledSent() async throws {
    var desk = try await Receiver(["--localsend", "--on-conflict", "skip"])
    let phone = try await AppIdentity()
    desk.localsend.identity = phone
    #expect(
      try await desk.device.run(["trust", "localsend:\(phone.fingerprint)", "--as", "Phone"]).status == 0)
    try desk.home.write("Inbox/a", "mine")
    let path = try await desk.localsend.prepare([offered("a", size: 5)]).uploadPath()
    #expect(try await desk.localsend("POST", path, body: Array("hello".utf8)).status == 412)
    #expect(try desk.home.text("Inbox/a") == "mine")
  }

  @Test func anUploadThatWouldUseTheSpaceToKeepIsRefused() async throws {
    let disk = try Scratch(capacity: 8 << 20)
    let desk = try await Receiver(["--localsend", "--inbox", disk.path, "--keep-free", "6MiB"])
    #expect(try await desk.localsend.prepare([offered("big", size: 3 << 20)]).status == 507)
    try await upload("small", with: desk.localsend)
  }

  @Test func aGroupMayHoldAPhone() async throws {
    let desk = try await TestDevice("desk", on: LAN()[1])
    let phone = try await StrictReceiver(on: desk.lan[2], for: desk)
    let key = "localsend:\(phone.identity.fingerprint)"
    #expect(
      try await desk.run(["trust", key, "--as", "phone", "--address", desk.lan[2].address]).status == 0)
    #expect(try await desk.run(["group", "mine", "phone"]).status == 0)
    #expect(try await desk.run(["send", try desk.home.write("a", "a"), "--to", "mine"]).status == 0)
    try desk.home.write("Outbox/@mine/b", "b")
    let watcher = try await desk.serve(["watch"])
    try await watcher.waitForEvent("delivered")
    #expect(phone.savedNames.sorted() == ["a", "b"])
  }
}
