import FerryTestSupport
import Testing

/// `ferry send`, in a process of its own, to a browser that has the page of `ferry receive` open.
struct VisitorSendTests {
  let desk: Receiver
  let phone: PageVisit
  let files: Scratch

  init() async throws {
    desk = try await Receiver(["--web"])
    phone = try await PageVisit(desk.web)
    files = try Scratch()
  }

  private func send(_ arguments: [String]) throws -> TestProcess {
    try desk.device.start(["send", "--json", "--to", phone.id] + arguments)
  }

  @Test func onlyTheChosenVisitorIsTold() async throws {
    let other = try await PageVisit(desk.web)
    let peers = try await desk.device.run(["peers"]).output
    #expect(peers.contains("iPhone") && peers.contains(phone.id) && peers.contains(other.id))
    let ambiguous = try await desk.device.run(["send", files.write("a", "a"), "--to", "browser:iphone"])
    #expect(ambiguous.status == 2 && ambiguous.errors.contains(other.id), "\(ambiguous)")

    let process = try send([files["a"]])
    let link = try await phone.waitForHandout()
    #expect(try await other.handouts().isEmpty)
    #expect(try await desk.web("GET", "/items/0").status == 404)
    #expect(try await link("GET", "/items/0").text == "a")
    #expect(try await process.waitForExit().status == 0)
    try await phone.waitForHandout("delivered")
    #expect(try await link("GET", "/items/0").status == 403)
  }

  @Test func itIsDeliveredOnlyOnceEveryByteWasDownloaded() async throws {
    let process = try send([files.write("digits", "0123456789")])
    let link = try await phone.waitForHandout()
    #expect(try await link("HEAD", "/items/0").status == 200)
    for (range, text) in [("7-", "789"), ("0-2", "012"), ("4-8", "45678")] {
      #expect(try await link("GET", "/items/0", ["--range", range]).text == text)
    }
    #expect(try await link("GET", "/items/0", ["--range", "3-3"]).text == "3")
    #expect(try await process.waitForExit().status == 0)
  }

  @Test func aBrowserMayFetchADownloadTwice() async throws {
    let android = try await PageVisit(desk.web, agent: "(Linux; Android 14)")
    let process = try desk.device.start(["send", "--json", "--to", android.id, files.write("a", "a")])
    let link = try await android.waitForHandout()
    #expect(try await link("GET", "/items/0").text == "a")
    try await waitUntil("the download to count") {
      try await android.handouts().last?["taken"] as? [Int] == [0]
    }
    #expect(try await link("GET", "/items/0").text == "a")
    try await link("POST", "/decline")
    let outcome = try await process.waitForExit()
    #expect(outcome.status == 0 && outcome.events.count { $0.name == "delivered" } == 1, "\(outcome)")
  }

  @Test func bytesThatNeverReachedThePhoneAreNotDelivered() async throws {
    // Small enough for the kernel to take all of it at once.
    let process = try send([files.write("a", randomBytes: 5000)])
    let link = try await phone.waitForHandout()
    try await desk.device.lan[2].drop("meta length > 1000")
    #expect(try await link("GET", "/items/0", ["--max-time", "1"]).body.count < 5000)
    try await process.waitForEvent("waiting") { $0["reason"]?.contains("the rest") == true }
    try await desk.device.lan[2].stopDropping()
    #expect(try await link("GET", "/items/0").body == files.read("a"))
    #expect(try await process.waitForExit().status == 0)
  }

  @Test func whatWasNotDownloadedIsNamed() async throws {
    let process = try send([files.write("a", ""), files.write("b", "b")])
    let link = try await phone.waitForHandout()
    #expect(try await link("GET", "/items/0").status == 200)
    try await link("POST", "/decline")
    let outcome = try await process.waitForExit()
    #expect(outcome.status == 5 && outcome.events.filter { $0.name == "skipped" }.map { $0["path"] } == ["b"])
  }

  @Test func theArchiveOfEverythingDeliversEverything() async throws {
    try files.write("trip/a", "a")
    let process = try send([files["trip"], files.write("b", "b")])
    #expect(try await phone.waitForHandout()("GET", "/all").body.starts(with: "PK".utf8))
    #expect(try await process.waitForExit().status == 0)
  }

  @Test func aTextIsDeliveredOnceThePageShowsIt() async throws {
    let process = try send(["--text", "hello"])
    let link = try await phone.waitForHandout()
    for _ in 0..<2 { #expect(try await link("GET", "/info").json["text"] as? String == "hello") }
    try await link("POST", "/shown")
    #expect(try await process.waitForExit().status == 0)
  }

  @Test(arguments: [true, false]) func aSendFailsWhenThePageGoes(isClosedOnThePhone: Bool) async throws {
    let process = try send([files.write("a", "a")])
    try await phone.waitForHandout()
    if isClosedOnThePhone { try await phone.leave() } else { try await desk.process.kill() }
    let outcome = try await process.waitForExit()
    let reason = outcome.events.first { $0.name == "failed" }?["reason"]
    #expect(outcome.status == 3 && reason?.contains("page was closed") == true, "\(outcome)")
  }

  @Test func aDownloadOutlastsThePage() async throws {
    let process = try send([files.write("a", randomBytes: 300_000), "--limit", "100K"])
    let link = try await phone.waitForHandout()
    async let body = link("GET", "/items/0").body
    try await process.waitForEvent("started")
    try await desk.process.kill()
    #expect(try await body == files.read("a"))
    #expect(try await process.waitForExit().status == 0)
  }

  @Test(arguments: [true, false]) func thePageLearnsThatASendIsOver(isKilled: Bool) async throws {
    let process = try send([files.write("a", "a")])
    let link = try await phone.waitForHandout()
    if isKilled {
      try await process.kill()
    } else {
      try await waitUntil("the cancellation") { try await desk.device.run(["cancel"]).status == 0 }
      try await process.waitForEvent("cancelled")
    }
    try await phone.waitForHandout("withdrawn")
    #expect(try await !desk.device.run(["status"]).output.contains("Interrupted"))
    #expect(try await link("GET", "/items/0").status == 403)
  }

  @Test func aChangedFileIsOfferedAnew() async throws {
    let process = try send([files.write("a", "first")])
    let stale = try await phone.waitForHandout()
    try files.write("a", "second")
    #expect(try await stale("GET", "/items/0").status != 200)
    try await waitUntil("a second handout") { try await phone.handouts().count == 2 }
    #expect(try await phone.waitForHandout()("GET", "/items/0").text == "second")
    #expect(try await process.waitForExit().status == 0)
  }

  @Test func aNameWithoutThePrefixReachesNobodyAndSaysWhy() async throws {
    let outcome = try await desk.device.run(["send", "--text", "a", "--to", "iphone", "--timeout", "3"])
    #expect(outcome.status == 3 && outcome.errors.contains("write \(phone.id)"), "\(outcome)")
    #expect(try await phone.handouts().isEmpty)
    #expect(try await desk.device.run(["doctor", phone.id]).output.contains("has the page open"))
  }

  @Test func aStreamIsRefused() async throws {
    let outcome = try await desk.device.run(["send", "-", "--to", phone.id])
    #expect(outcome.status != 0 && outcome.errors.contains("size in advance"), "\(outcome)")
  }

  @Test func aVisitorIsNeverTrustedNorQueuedFor() async throws {
    for command in [["trust", phone.id, "--as", "phone"], ["block", phone.id]] {
      let outcome = try await desk.device.run(command)
      #expect(outcome.status == 2 && outcome.errors.contains("no key"), "\(outcome)")
    }
    let queued = try await desk.device.run(["send", files.write("a", "a"), "--queue", "--to", phone.id])
    #expect(queued.status == 2 && queued.errors.contains("no receipt"), "\(queued)")

    try desk.home.write("Outbox/b", "b")
    let watcher = try await desk.device.serve(["watch", "--to", phone.id])
    try await watcher.waitForText("no receipt")
    #expect(try await phone.handouts().isEmpty && desk.home.exists("Outbox/b"))
  }
}
