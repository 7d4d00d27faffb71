import FerryTestSupport
import Testing

struct UploadTests {
  @Test func nothingListensOrIsLoadedUntilAskedFor() async throws {
    let desk = try await Receiver([])
    let sockets = try await desk.device.host.shell("ss -Hltun")
    #expect(!sockets.contains(":23780") && !sockets.contains(":53317"))
    let maps = try await desk.device.host.shell("cat /proc/\(desk.process.id)/maps")
    #expect(maps.contains("libssl"))
    #expect(["libcurl", "libmicrohttpd", "libqrencode"].filter(maps.contains) == [])
    #expect(!desk.home.exists("state/localsend.pem"))
  }

  @Test func anUploadReachesTheInboxHistoryAndHookAndEndsOnce() async throws {
    let marks = try Scratch()
    let desk = try await Receiver([
      "--web", "--once", "--on-receive", "echo \"$FERRY_PATH\" >> \(marks["log"])",
    ])
    let upload = try await desk.web.offer(["trip/a.txt": 5, "trip/b.txt": 0])
    #expect(try await desk.web("PUT", "\(upload)/0", body: Array("hello".utf8), chunked).status == 200)
    #expect(try desk.home.text("Inbox/trip/a.txt") == "hello")
    #expect(try desk.home.modificationTime("Inbox/trip/a.txt") == 1_500_000_000.25)
    #expect(try await desk.web("PUT", "\(upload)/1", body: []).status == 200)
    #expect(try await desk.process.waitForExit().status == 0)
    #expect(try marks.text("log") == desk.home["Inbox/trip"] + "\n")
    #expect(try await desk.device.run(["history", "--json"]).events.map { $0["name"] } == ["trip"])
  }

  @Test func aVisitorsFolderAndFileArriveBesideTheInboxs() async throws {
    let desk = try await Receiver(["--web", "--once", "--on-conflict", "replace"])
    for path in ["Inbox/app/a", "Inbox/f"] { try desk.home.write(path, "old") }
    let upload = try await desk.web.offer(["app/a": 3, "app/b": 3, "f": 3])
    for index in 0..<3 {
      #expect(try await desk.web("PUT", "\(upload)/\(index)", body: Array("new".utf8)).status == 200)
    }
    #expect(try await desk.process.waitForExit().status == 0)
    #expect(desk.home.list("Inbox/app") == ["a"])
    for path in ["app/a", "f"] { #expect(try desk.home.text("Inbox/" + path) == "old") }
    for path in ["app (1)/a", "app (1)/b", "f (1)"] { #expect(try desk.home.text("Inbox/" + path) == "new") }
  }

  @Test func filesOfOneStemGetOneNumber() async throws {
    let desk = try await Receiver(["--web"])
    try desk.home.write("Inbox/a.jpg", "old")
    let upload = try await desk.web.offer(["a.xmp": 1, "a.jpg": 1])
    for index: UInt8 in [0, 1] {
      #expect(try await desk.web("PUT", "\(upload)/\(index)", body: [index]).status == 200)
    }
    #expect(desk.home.list("Inbox").filter { $0 != ".ferry" } == ["a (1).jpg", "a (1).xmp", "a.jpg"])
  }

  @Test func namesThatAreTooLongAreShortenedAndKeptApart() async throws {
    let desk = try await Receiver(["--web", "--once", "--on-conflict", "replace"])
    let stem = String(repeating: "語", count: 90)
    let upload = try await desk.web.offer(["\(stem)1.txt": 1, "\(stem)2.txt": 1])
    for index: UInt8 in [0, 1] {
      #expect(try await desk.web("PUT", "\(upload)/\(index)", body: [index]).status == 200)
    }
    let names = try await desk.process.waitForExit().events.filter { $0["event"] == "renamed" }.compactMap {
      $0["to"]
    }
    #expect(Set(names).count == 2)
    #expect(
      names.allSatisfy { $0.hasPrefix("語語") && $0.hasSuffix(".txt") && desk.home.exists("Inbox/" + $0) })
  }

  @Test func withoutTheTokenNothingIsListedServedOrAccepted() async throws {
    let desk = try await Receiver(["--web"])
    let upload = try await desk.web.offer(["a": 1])
    let offer = try json(["files": [["path": "a", "size": 1]]])
    for base in ["http://10.77.0.1:23780", String(desk.web.base.dropLast()), desk.web.base.dropLast() + "_"] {
      let stranger = Client(host: desk.web.host, base: base)
      let replies = [
        try await stranger("GET"), try await stranger("GET", "/info"),
        try await stranger("POST", "/uploads", body: offer),
        try await stranger("PUT", "\(upload)/0", body: [1]),
      ]
      #expect(replies.allSatisfy { $0.status == 403 && !$0.text.contains("desk") })
    }
    #expect(
      try await desk.web("GET").headers["content-security-policy"]?.hasPrefix("default-src 'none'") == true)
    try await desk.waitUntilInboxIsUntouched()
  }

  @Test func theAnswersToAnUploadSayNothingOfWhatTheInboxHolds() async throws {
    let desk = try await Receiver(["--web", "--on-conflict", "skip"])
    try desk.home.write("Inbox/same", "guess")
    try desk.home.write("Inbox/other", "truth")
    let upload = try await desk.web.offer(["free": 5, "same": 5, "other": 5])
    var answers: Set<String> = []
    for index in 0..<3 {
      let reply = try await desk.web("PUT", "\(upload)/\(index)", body: Array("guess".utf8))
      answers.insert("\(reply.status) \(reply.json.map { "\($0) \($1)" }.sorted())")
    }
    #expect(answers.count == 1 && answers.first?.hasPrefix("200") == true, "\(answers)")
    #expect(desk.home.list("Inbox") == ["free", "other", "other (1)", "same"])
  }

  @Test func anOfferOfMillionsOfValuesIsRefusedUnparsed() async throws {
    let desk = try await Receiver(["--web"])
    let body = Array(("{\"x\":[" + String(repeating: "0,", count: 1_000_000) + "0]}").utf8)
    #expect(try await desk.web("POST", "/uploads", body: body).status == 413)
  }

  @Test func badOffersAreRefused() async throws {
    let desk = try await Receiver(["--web"])
    for path in [
      "../out", "/etc/out", "a/../../out", "a//b", "", "a\0b", String(repeating: "x", count: 70_000),
    ] {
      #expect(
        try await desk.web("POST", "/uploads", body: json(["files": [["path": path, "size": 1]]])).status
          == 400)
    }
    for text in [
      "", "{", "[]", #"{"files":[]}"#, #"{"files":[{"path":"a","size":-1}]}"#,
      #"{"files":[{"path":"a","size":1e30}]}"#,
    ] {
      #expect(try await desk.web("POST", "/uploads", body: Array(text.utf8)).status == 400)
    }
    let huge = [UInt8](repeating: 32, count: (16 << 20) + 1)
    #expect(try await desk.web("POST", "/uploads", body: huge).status == 413)
    #expect(try await desk.web("POST", "/uploads", body: huge, chunked).status == 413)
    let tooMuch = try json(["files": [["path": "a", "size": 20_000_000_000_000]]])
    #expect(try await desk.web("POST", "/uploads", body: tooMuch).status == 507)
    try await desk.waitUntilInboxIsUntouched()
  }

  @Test(arguments: [[], chunked]) func aBodyOfTheWrongLengthIsRefused(framing: [String]) async throws {
    let desk = try await Receiver(["--web"])
    let upload = try await desk.web.offer(["a": 4])
    #expect(try await desk.web("PUT", "\(upload)/0", body: [1, 2, 3], framing).status == 400)
    #expect(try await desk.web("PUT", "\(upload)/0", body: [1, 2, 3, 4, 5], framing).status == 413)
    #expect(try await desk.web("PUT", "\(upload)/0?offset=5", body: [], framing).status == 400)
    #expect(try await desk.web("PUT", "\(upload)/1", body: [1], framing).status == 410)
    try await desk.waitUntilInboxIsUntouched()
  }

  @Test func aDiskThatFillsIsNamedOnBothSides() async throws {
    let disk = try Scratch(capacity: 4 << 20)
    let desk = try await Receiver(["--web", "--inbox", disk["Inbox"]])
    let file = try await desk.web.offer(["a": 2 << 20]) + "/0"
    try disk.write("other", randomBytes: 3 << 20)
    #expect(try await desk.web("PUT", file, body: [UInt8](repeating: 1, count: 2 << 20)).status != 200)
    #expect(try await desk.process.waitForEvent("failed")["reason"]?.contains("space") == true)
    #expect(try await desk.web("GET", file).status == 507)
    try await disk.waitUntilInboxIsUntouched()
  }

  @Test func aLinkInTheInboxIsNotFollowed() async throws {
    let desk = try await Receiver(["--web"])
    let outside = try Scratch()
    try await desk.device.host.shell("ln -s \(outside.path) \(desk.home["Inbox/door"])")
    try await desk.web("PUT", "\(desk.web.offer(["door/a": 1]))/0", body: [1])
    try await desk.process.waitForEvent("received")
    #expect(outside.list() == [])
  }

  @Test func aNewConnectionTakesOverFromOneThatHangs() async throws {
    let desk = try await Receiver(["--web"])
    let file = try await desk.web.offer(["a": 10]) + "/0"
    let old = try desk.web.begin("PUT", file, length: 10, sending: "0123")
    try await waitUntil("four bytes") { try await desk.web("GET", file).json["offset"] as? Int == 4 }
    #expect(try await desk.web("PUT", "\(file)?offset=3", body: Array("3456789".utf8)).status == 409)
    let new = try desk.web.begin("PUT", "\(file)?offset=4", length: 6, sending: "45")
    try await waitUntil("six bytes") { try await desk.web("GET", file).json["offset"] as? Int == 6 }
    try old.type("xxxxxx")
    try await old.waitForText("HTTP/1.1 409")
    try new.type("6789")
    try await desk.process.waitForEvent("received")
    #expect(try desk.home.text("Inbox/a") == "0123456789")
    // A browser that missed the answer must not send the file again.
    #expect(try await desk.web("GET", file).json["isDone"] as? Bool == true)
  }

  @Test func aBrowserNeedsConsentLikeAnyStranger() async throws {
    let desk = try await Receiver(["--web"], accept: "ask")
    let offer = #"{"files":[{"path":"a","size":1}]}"#
    for (round, (command, status)) in [("decline", 403), ("accept", 200)].enumerated() {
      let request = try desk.web.begin("POST", "/uploads", length: offer.count, sending: offer)
      try await desk.process.waitForEvent("offer", count: round + 1)
      #expect(request.output == "")
      #expect(try await desk.device.run([command]).status == 0)
      try await request.waitForText("HTTP/1.1 \(status)")
    }
  }

  @Test func aPausedUploadWaitsAndThenGoesOn() async throws {
    let desk = try await Receiver(["--web"])
    let file = try await desk.web.offer(["a": 4]) + "/0"
    let upload = try desk.web.begin("PUT", file, length: 4, sending: "01")
    try await desk.process.waitForEvent("started")
    #expect(try await desk.device.run(["pause"]).status == 0)
    try upload.type("23")
    #expect(try await desk.web("GET", file).json["isPaused"] as? Bool == true)
    #expect(desk.home.list("Inbox") == [])
    #expect(try await desk.device.run(["resume"]).status == 0)
    try await upload.waitForText("HTTP/1.1 200")
  }

  @Test func stoppingReportsWhatArrivedAndRemovesTheRest() async throws {
    let desk = try await Receiver(["--web"])
    let upload = try await desk.web.offer(["a": 1, "b": 4])
    try await desk.web("PUT", "\(upload)/0", body: [1])
    let partial = try desk.web.begin("PUT", "\(upload)/1", length: 4, sending: "01")
    try await waitUntil("two bytes") { try await desk.web("GET", "\(upload)/1").json["offset"] as? Int == 2 }
    let events = try await desk.process.kill(15).events
    #expect(events.first { $0.name == "skipped" }?["path"] == "b")
    #expect(events.first { $0.name == "received" }?["path"] == desk.home["Inbox/a"])
    #expect(desk.home.list("Inbox") == ["a"])
    try await desk.device.host.shell("rm \(desk.home["Inbox/a"])")
    try await desk.waitUntilInboxIsUntouched()
    withExtendedLifetime(partial) {}
  }

  @Test func oneAddressMayHoldOnlyAFewOffers() async throws {
    let desk = try await Receiver(["--web"], hosts: 3)
    for _ in 0..<4 { _ = try await desk.web.offer(["a": 1]) }
    #expect(
      try await desk.web("POST", "/uploads", body: json(["files": [["path": "a", "size": 1]]])).status == 409)
    _ = try await Client(host: desk.device.lan[3], base: desk.web.base).offer(["a": 1])
  }

  @Test func theGatewaysKeepToTheChosenInterface() async throws {
    let desk = try await Receiver(["--web", "--localsend", "--interface", "lo"])
    #expect(try await Client(host: desk.device.host, base: desk.web.base)("GET").status == 200)
    #expect(try await Client(host: desk.web.host, base: "http://10.77.0.1:23780")("GET").status == 0)
    #expect(try await desk.localsend("GET", "/info").status == 0)
    #expect(try await !desk.device.host.shell("ip maddress show dev eth0").contains("224.0.0.167"))
  }

  @Test(arguments: ["web", "localsend"]) func aPortInUseIsExplained(gateway: String) async throws {
    let desk = try await Receiver(["--\(gateway)"])
    let second = try await TestDevice("second", on: desk.device.host).run([
      "receive", "--port", "23790", "--\(gateway)",
    ])
    #expect(second.status == 1 && second.errors.contains("--\(gateway)-port"), "\(second)")
    #expect(desk.process.isRunning)
  }
}
