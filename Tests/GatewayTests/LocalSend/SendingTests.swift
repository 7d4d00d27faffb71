import FerryTestSupport
import Testing

struct SendingTests {
  let desk: TestDevice
  let files: Scratch

  init() async throws {
    desk = try await TestDevice("desk", on: LAN()[1])
    files = try Scratch()
    for (seed, name) in ["a.jpg", "b.bin", "day 2/写真.txt"].enumerated() {
      try files.write("trip/\(name)", randomBytes: 100_000, seed: UInt64(seed))
    }
  }

  private func phone(_ faults: String...) async throws -> StrictReceiver {
    try await StrictReceiver(on: desk.lan[2], for: desk, faults)
  }

  private func sendTrip(to phone: StrictReceiver, _ options: String...) async throws -> TestProcess.Outcome {
    try await desk.run(["send", files["trip"], "--to", phone.target] + options)
  }

  @Test func thePickerOffersIt() async throws {
    let send = try desk.start(["send", files["trip"]], options: .init(terminalColumns: 80))
    try await desk.host.waitUntilInLocalSendGroup()
    let phone = try await phone()
    try await send.waitForText("Strict Phone")
    try send.type("Strict\r")
    #expect(try await send.waitForExit().status == 0)
    #expect(phone.savedNames.count == 3)
  }

  @Test func aFolderGoesWithAClientCertificateChecksumsAndTimes() async throws {
    try await desk.host.shell("touch -d @1577836800.25 \(files["trip/a.jpg"])")
    let phone = try await phone()
    let outcome = try await desk.run(
      ["send", files["trip"], "--to", phone.target],
      options: .init(environment: ["https_proxy": "http://127.0.0.1:9"]))
    #expect(outcome.status == 0, "\(outcome)")
    #expect(try await differences(between: files.path, and: phone.folder.path) == "")
    let listed = try await phone.process.waitForEvent("session")["files"] ?? ""
    #expect(listed.contains("2020-01-01T00:00:00.250000Z") && listed.contains("image/jpeg"))
  }

  @Test func aMessageNeedsNoUpload() async throws {
    let phone = try await phone()
    #expect(try await desk.run(["send", "--text", "héllo", "--to", phone.target]).status == 0)
    #expect(try await phone.process.waitForEvent("message")["text"] == "héllo")
    #expect(phone.requests("upload").isEmpty)
  }

  @Test(arguments: [("mobile", 0), ("desktop", 4), ("headless", 4)])
  func aMessageThatAnAppShowedIsNotCalledDeclined(type: String, status: Int32) async throws {
    let phone = try await phone("--decide", "decline", "--device-type", type)
    #expect(try await desk.run(["send", "--text", "hello", "--to", phone.target]).status == status)
  }

  @Test func aFileKeepsItsIDAcrossRetriesAndSharesItWithNoOther() async throws {
    let phone = try await phone("--cut", "trip/b.bin")
    for _ in 1...2 { #expect(try await sendTrip(to: phone).status == 0) }
    let offered = phone.events.filter { $0.name == "expected" }
    let retried = offered.filter { $0["name"] == "trip/b.bin" }.map { $0["id"] }
    #expect(retried.count == 3 && retried[0] == retried[1])
    #expect(Set(offered.map { $0["id"] }).count == 6)
  }

  @Test func smallFilesGoFirst() async throws {
    try files.write("trip/z.txt", "small")
    let phone = try await phone()
    #expect(try await sendTrip(to: phone).status == 0)
    #expect(try await phone.process.waitForEvent("saved")["name"] == "trip/z.txt")
  }

  @Test func aBusyReceiverAndADamagedUploadAreRetried() async throws {
    let phone = try await phone("--busy", "2", "--damage", "2")
    #expect(try await sendTrip(to: phone).status == 0)
    #expect((phone.requests("prepare-upload").count, phone.requests("upload").count) == (3, 5))
    #expect(try await differences(between: files.path, and: phone.folder.path) == "")
  }

  @Test func aFileThatKeepsFailingIsNamedAndTheSessionIsClosed() async throws {
    let phone = try await phone("--damage", "3")
    let outcome = try await sendTrip(to: phone)
    #expect(outcome.status == 5 && outcome.errors.contains("a.jpg"), "\(outcome)")
    #expect(phone.savedNames.count == 2 && phone.requests("cancel").count == 1)
  }

  @Test func afterABrokenConnectionOnlyTheMissingFilesGo() async throws {
    let phone = try await phone("--cut", "trip/b.bin")
    #expect(try await sendTrip(to: phone).status == 0)
    #expect(phone.savedNames == ["trip/a.jpg", "trip/b.bin", "trip/day 2/写真.txt"])
  }

  @Test func whatIsNotChosenOrCannotBeCarriedIsReported() async throws {
    try await desk.host.shell("cd \(files["trip"]); mkdir empty; ln -s a.jpg link")
    let outcome = try await sendTrip(to: phone("--unwanted", "trip/b.bin"), "--json")
    #expect(outcome.status == 5)
    #expect(
      outcome.events.filter { $0.name == "skipped" }.map { $0["path"] } == [
        "trip/empty", "trip/link", "trip/b.bin",
      ])
  }

  @Test func aPINIsGivenOnlyWhenAskedFor() async throws {
    let phone = try await phone("--pin", "12 34")
    let without = try await sendTrip(to: phone)
    #expect(without.status == 4 && without.errors.contains("--pin"), "\(without)")
    #expect(try await sendTrip(to: phone, "--pin", "1").status == 4)
    #expect(try await sendTrip(to: phone, "--pin", "12 34").status == 0)
    #expect(phone.requests("prepare-upload").map { $0["pin"] } == [nil, nil, "1", nil, "12 34"])
  }

  @Test func aRefusalIsExitFour() async throws {
    #expect(try await sendTrip(to: phone("--decide", "decline")).status == 4)
  }

  @Test func anInterruptedOfferIsWithdrawn() async throws {
    let phone = try await phone("--decide", "never")
    let send = try desk.start(["send", files["trip"], "--to", phone.target])
    try await phone.process.waitForEvent("request") { $0["route"] == "prepare-upload" }
    #expect(try await send.kill(2).status == 130)
    try await phone.process.waitForEvent("request") { $0["route"] == "cancel" }
  }

  @Test func theReceiverCanCancelAnUploadInFlight() async throws {
    let phone = try await phone()
    let send = try desk.start(["--json", "send", files["trip"], "--to", phone.target, "--limit", "2k"])
    let port = try #require(try await phone.process.waitForEvent("session").number("port"))
    try await send.waitForEvent("progress")
    try await Client(host: desk.lan[2], base: "https://10.77.0.1:\(port)/api/localsend/v2")(
      "POST", "/cancel?sessionId=session-1")
    try await send.waitForEvent("cancelled")
    #expect(try await send.waitForExit().status != 0)
    #expect(phone.savedNames == [])
  }

  @Test func anotherCertificateAtATrustedAddressGetsNoRequest() async throws {
    let real = try await phone()
    let trust = try await desk.run(["trust", real.target, "--as", "phone"])
    try #require(trust.status == 0, "\(trust)")
    try await real.process.kill()
    let impostor = try await phone()
    let outcome = try await desk.run(["send", files["trip"], "--to", "phone", "--timeout", "2"])
    #expect([3, 4].contains(outcome.status), "\(outcome)")
    // It may be asked who it is, but only under a passing certificate.
    let lasting = try await desk.localSendFingerprint()
    #expect(real.events.contains { $0["client"] == lasting })
    #expect(!impostor.events.contains { $0["client"] == lasting })
  }

  @Test func aDroppedFileGoesWhenThePhoneNextAppears() async throws {
    let identity = try await AppIdentity()
    #expect(try await desk.run(["trust", "localsend:\(identity.fingerprint)", "--as", "phone"]).status == 0)
    try desk.home.write("Outbox/@phone/note.txt", "note")
    let watcher = try await desk.serve(["watch"])
    try await desk.host.waitUntilInLocalSendGroup()
    let phone = try await StrictReceiver(on: desk.lan[2], for: desk, identity: identity)
    try await watcher.waitForEvent("delivered")
    #expect(try phone.folder.text("note.txt") == "note")
    try await waitUntil("the file to leave the outbox") { desk.home.list("Outbox/@phone") == [] }
  }

  @Test func aStreamIsRefusedClearly() async throws {
    let phone = try await phone()
    let outcome = try await desk.run(["send", "-", "--to", phone.target])
    #expect(phone.requests("prepare-upload").isEmpty)
    #expect(outcome.status != 0 && outcome.errors.contains("size in advance"), "\(outcome)")
  }
}
