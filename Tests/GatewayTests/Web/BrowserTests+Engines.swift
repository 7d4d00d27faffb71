import FerryTestSupport
import Foundation
import Testing

extension BrowserTests {
  @Test(arguments: Engine.allCases)
  func everyEngineUploadsAFolderAndDownloadsAFileTwice(engine: Engine) async throws {
    let desk = try await Receiver(["--web"])
    let files = try Scratch()
    try files.write("up/trip/day 1/写真.bin", randomBytes: 700_000)
    try files.write("up/trip/empty", "")
    try files.write("up/trip/note.txt", "note")
    let browser = try await engine.start(on: desk.device.lan[2], opening: desk.web.base)
    try await browser.waitForText("Ready to receive")
    try await browser.chooseFolder(files["up/trip"])
    try await browser.waitForText("3 of 3 files sent")
    #expect(try await desk.process.waitForEvent("received").number("bytes") == 700_004)
    #expect(try await differences(between: files["up"], and: desk.home["Inbox"]) == "")

    let gift = try files.write("gift.bin", randomBytes: 300_000)
    /// Presses a control, and checks and removes what the browser saves.
    func download(by control: String) async throws {
      let content = try files.read("gift.bin")
      try await browser.press(control)
      let name = try await eventually("a whole download, not \(browser.home.list("Downloads"))") {
        browser.home.list("Downloads").first {
          $0.hasSuffix(".bin") && (try? browser.home.read("Downloads/\($0)")) == content
        }
      }
      try FileManager.default.removeItem(atPath: browser.home["Downloads/\(name)"])
    }
    let code = try await browser.evaluate("document.body.innerText.match(/browser:[0-9a-f]{8}/)[0]")
    let send = try desk.device.start(["send", gift, "--to", code, "--json"])
    try await download(by: "Download")
    try await download(by: "Download again")
    try await browser.press("Done")
    let outcome = try await send.waitForExit()
    #expect(outcome.status == 0)
    #expect(outcome.events.filter { $0.name == "delivered" }.map { $0.number("bytes") } == [300_000])

    let (share, client) = try await desk.device.share([gift])
    try await browser.open(client.base)
    try await browser.waitForText("Shared by")
    for count in 1...2 {
      try await download(by: "Download")
      #expect(try await share.waitForEvent("delivered", count: count).number("bytes") == 300_000)
    }
    let endings = try await share.kill(15).events.compactMap(\.name)
      .filter(["delivered", "cancelled", "failed"].contains)
    #expect(endings == ["delivered", "delivered"])
  }

  @Test func aDeviceIsNamedRightlyAndOfferedOnlyAPickerThatWorks() async throws {
    let desk = try await Receiver(["--web"])
    let browser = try await Browser(on: desk.device.lan[2], opening: desk.web.base)
    let mac = "(Macintosh; Intel Mac OS X 10_15_7)"
    let devices: [(agent: String, hasTouch: Bool, name: String, hasPicker: Bool)] = [
      ("\(mac) Version/17.6 Safari/605.1.15", false, "Mac", true),
      ("\(mac) Version/17.6 Safari/605.1.15", true, "iPad", false),
      ("\(mac) Version/26.0 Safari/605.1.15", true, "iPad", true),
      ("(iPhone; CPU iPhone OS 18_3_1 like Mac OS X) Version/18.3 Mobile/15E148", true, "iPhone", false),
      ("(iPhone; CPU iPhone OS 18_4 like Mac OS X) CriOS/135.0.7049.83 Mobile/15E148", true, "iPhone", true),
      ("(Linux; Android 10; K) Chrome/131.0.0.0 Mobile", true, "Android", false),
      ("(Linux; Android 10; K) Chrome/132.0.0.0 Mobile", true, "Android", true),
      ("(Android 14; Mobile; rv:141.0) Gecko/141.0 Firefox/141.0", true, "Android", false),
      ("(Android 14; Mobile; rv:142.0) Gecko/142.0 Firefox/142.0", true, "Android", true),
    ]
    for device in devices {
      try await browser.call("Emulation.setUserAgentOverride", ["userAgent": "Mozilla/5.0 \(device.agent)"])
      try await browser.call(
        "Emulation.setTouchEmulationEnabled", ["enabled": device.hasTouch, "maxTouchPoints": 5])
      try await browser.evaluate("sessionStorage.clear()")
      try await browser.reload()
      try await browser.waitForText("as \(device.name) (browser:")
      let isShown = try await browser.evaluate("document.getElementById('choose-folder').checkVisibility()")
      #expect(isShown == "\(device.hasPicker)", "\(device)")
      // One address may have only a few visitors.
      try await waitUntil("the earlier visitors to go") {
        try await desk.device.run(["peers", "--wait", "0.3"]).output.ranges(of: "browser:").count < 6
      }
    }
  }

  @Test func aLongHandoutLeavesTheRestOfThePageWithinReach() async throws {
    let desk = try await Receiver(["--web"])
    let files = try Scratch()
    let paths = try (100..<140).map { try files.write("\($0)", "a") }
    let phone = try await Browser(on: desk.device.lan[2], opening: desk.web.base, asPhone: true)
    try await phone.waitForText("Ready to receive")
    let code = try await phone.evaluate("document.body.innerText.match(/browser:[0-9a-f]{8}/)[0]")
    let send = try desk.device.start(["send", "--to", code] + paths)
    try await phone.waitForText("40 items")
    #expect(try await phone.evaluate("document.getElementById('drop').offsetTop < innerHeight") == "true")
    try await phone.press("Show all 40")
    try await phone.activateByKeyboard("Download 110")
    try await phone.press("Skip the rest")
    #expect(try await send.waitForExit().status == 5)
  }

  /// Some browsers pass a folder on as if it were a file, which then has no size and cannot be read.
  @Test func aFileThatCannotBeReadDoesNotArriveEmpty() async throws {
    let desk = try await Receiver(["--web"])
    let browser = try await Browser(on: desk.device.lan[2], opening: desk.web.base)
    try await browser.evaluate(
      """
      enqueue([new Upload(Object.assign(new File([], "trip"), { arrayBuffer: () => Promise.reject() }), "trip")])
      """)
    try await browser.waitForText("cannot be read")
    try await browser.waitForText("0 of 1 file sent · 1 failed")
    try await desk.waitUntilInboxIsUntouched()
  }
}
