import FerryTestSupport
import Foundation
import Testing

/// One browser at a time is enough for a small machine.
@Suite(.serialized) struct BrowserTests {
  /// As its user reads it there.
  private func code(on page: Browser) async throws -> String {
    try await page.evaluate("document.body.innerText.match(/browser:[0-9a-f]{8}/)[0]")
  }

  @Test func uploadsPickedAndDroppedFilesAndFolders() async throws {
    let desk = try await Receiver(["--web"])
    let files = try Scratch()
    let odd = "<img src=x onerror=alert(1)> 写真.txt"
    try files.write(odd, "odd")
    try files.write("empty", "")
    try files.write("picked/deep/a.bin", randomBytes: 300_000)
    // More than one `readEntries` call returns.
    for number in 0..<105 { try files.write("dropped/sub/\(number)", "file \(number)") }

    let browser = try await Browser(on: desk.device.lan[2], opening: desk.web.base)
    try await browser.choose([files[odd], files["empty"]], in: "files")
    try await browser.waitForText("2 of 2 files sent")
    try await browser.choose([files["picked"]], in: "folder")
    try await browser.waitForText("3 of 3 files sent")
    try await browser.drop([files["dropped"]])
    try await browser.waitForText("108 of 108 files sent")

    #expect(try await differences(between: files.path, and: desk.home["Inbox"]) == "")
    try await browser.waitForText(odd)
    #expect(try await browser.evaluate("document.images.length") == "0")
    #expect(browser.faults == [])
  }

  @Test func resumesAfterACutAndCancelsFromEitherSide() async throws {
    let desk = try await Receiver(["--web"])
    let phone = desk.device.lan[2]
    let files = try Scratch()
    let size = 12 << 20
    let browser = try await Browser(on: phone, opening: desk.web.base)
    try await phone.limitRate("24mbit")
    try await browser.choose([files.write("film.bin", randomBytes: size)], in: "files")
    try await desk.process.waitForEvent("progress") { $0.number("bytes") ?? 0 > size / 3 }
    try await browser.waitForText("B/s")
    // Only the browser learns of the cut, so the server still holds the old connection when it returns.
    try await desk.device.host.shell(
      "nft 'table inet lab { chain input { type filter hook input priority 0; tcp dport 23780 reject with tcp reset; }; }'"
    )
    try await browser.waitForText("Connection lost")
    #expect(desk.home.list("Inbox") == [])
    try await desk.device.host.stopDropping()
    try await browser.waitForText("1 of 1 file sent")
    #expect(try await differences(between: files.path, and: desk.home["Inbox"]) == "")
    #expect(try await phone.wireBytes() < size * 5 / 4)

    try await phone.limitRate("4mbit")
    try await browser.choose([files.write("other.bin", randomBytes: size)], in: "files")
    try await desk.process.waitForEvent("started") { $0["name"] == "other.bin" }
    try await browser.activateByKeyboard("Cancel other.bin")
    try await desk.process.waitForEvent("cancelled")
    try await browser.activateByKeyboard("Retry other.bin")
    try await desk.process.waitForEvent("started", count: 2) { $0["name"] == "other.bin" }
    try #require(try await desk.device.run(["pause", "other.bin"]).status == 0)
    try await browser.waitForText("Paused by")
    try #require(try await desk.device.run(["cancel"]).status == 0)
    try await browser.waitForText("The receiver cancelled the transfer.")
    #expect(desk.home.list("Inbox") == ["film.bin"])
    #expect(browser.faults == [])
  }

  @Test func aPhoneSendsAndReceivesThroughOneLink() async throws {
    let desk = try await Receiver(["--web"], accept: "ask")
    let files = try Scratch()
    let phone = try await Browser(on: desk.device.lan[2], opening: desk.web.base, asPhone: true)
    try await phone.waitForText("as Android (browser:")

    let painted = try await phone.evaluate(
      """
      (() => {
        const canvas = document.createElement("canvas"), context = canvas.getContext("2d");
        context.fillStyle = "#ff8000";
        context.fillRect(0, 0, canvas.width, canvas.height);
        return canvas.toDataURL().split(",")[1];
      })()
      """)
    let photo = try files.write("photo.png", Array(try #require(Data(base64Encoded: painted))))
    try await phone.choose([photo, files.write("broken.jpg", "no image")], in: "files")
    try await desk.process.waitForEvent("offer")
    try await waitUntil("a thumbnail of the photo alone") {
      try await phone.evaluate(
        "[...document.querySelectorAll('canvas')].map(each => each.getContext('2d').getImageData(0, 0, 1, 1).data)"
      )
        == "255,128,0,255"
    }
    #expect(try await desk.device.run(["accept", "--visit"]).status == 0)
    try await phone.waitForText("2 of 2 files sent")
    #expect(try desk.home.read("Inbox/photo.png") == files.read("photo.png"))

    let words = "<b>Grüße</b>\nfrom the phone"
    try await phone.tap("Text to send")
    try await waitUntil("the caret") { try await phone.evaluate("document.activeElement.id") == "text" }
    try await phone.call("Input.insertText", ["text": words])
    try await phone.tap("Send text")
    try await phone.waitForText("3 of 3 items sent")
    try await desk.process.waitForEvent("received") { $0["text"] == words }
    #expect(try desk.home.text("Inbox/message.txt") == words)

    let name = String(repeating: "long", count: 30) + " 写真.bin"
    let send = try await desk.device.start([
      "send", files.write(name, randomBytes: 3_000_000), "--to", code(on: phone),
    ])
    try await phone.tap("Download \(name)")
    try await phone.press("Done")
    #expect(try await send.waitForExit().status == 0)
    try await phone.waitForText("Downloaded")
    try await waitUntil("the download") { phone.home.list("Downloads") == [name] }
    #expect(try phone.home.read("Downloads/\(name)") == files.read(name))

    let reply = "<img src=x> from the desk"
    #expect(try await desk.device.run(["send", "--text", reply, "--to", "browser:"]).status == 0)
    try await phone.waitForText(reply)
    try await phone.tap("Copy the text")
    try await phone.waitForText("Copied")
    #expect(
      try await phone.evaluate("[document.images.length, document.documentElement.scrollWidth]") == "0,360")
    #expect(phone.faults == [])
  }

  @Test func aReloadKeepsWhatWasSentButNotTheConsent() async throws {
    let desk = try await Receiver(["--web"], accept: "ask")
    let files = try Scratch()
    let phone = try await Browser(on: desk.device.lan[2], opening: desk.web.base, asPhone: true)
    try await phone.waitForText("Ready to receive")
    try await phone.choose([files.write("first", "1")], in: "files")
    try await desk.process.waitForEvent("offer")
    #expect(try await desk.device.run(["accept", "--visit"]).status == 0)
    try await phone.waitForText("1 of 1 file sent")
    let send = try await desk.device.start(["send", files.write("gift", "g"), "--to", code(on: phone)])
    try await phone.waitForText("gift")
    #expect(try await desk.device.run(["send", "--text", "door code 4711", "--to", "browser:"]).status == 0)

    try await phone.reload()
    try await phone.waitForText("door code 4711")
    try await phone.tap("Decline gift")
    #expect(try await send.waitForExit().status == 4)
    try await phone.waitForText("Declined")
    try await phone.choose([files.write("second", "2")], in: "files")
    try await desk.process.waitForEvent("offer", count: 2)
    #expect(try await desk.device.run(["decline"]).status == 0)
    try await phone.waitForText("The receiver declined.")

    try await phone.call("Page.navigate", ["url": String(desk.web.base.dropLast())])
    try await phone.waitForText("This URL does not work")
    try await waitUntil("the visitor to be gone") {
      try await !desk.device.run(["peers", "--wait", "0.3"]).output.contains("Android")
    }
    #expect(phone.faults == [])
  }

  @Test func downloadsAFileAndAFolderByKeyboard() async throws {
    let desk = try await TestDevice("desk", on: LAN()[1])
    let files = try Scratch()
    try files.write("naïve 写真.bin", randomBytes: 2_000_000)
    try files.write("trip/day 1/a.txt", "a")
    let (process, client) = try await desk.share([files["naïve 写真.bin"], files["trip"]])

    let browser = try await Browser(on: desk.lan[2], opening: client.base)
    try await browser.activateByKeyboard("Download naïve 写真.bin")
    try await browser.activateByKeyboard("Download trip")
    try await process.waitForEvent("delivered", count: 2)
    try await waitUntil("both downloads") { browser.home.list("Downloads") == ["naïve 写真.bin", "trip.zip"] }
    try await desk.host.shell(
      "cd \(browser.home["Downloads"]); unzip -t trip.zip; unzip trip.zip; rm trip.zip")
    #expect(try await differences(between: files.path, and: browser.home["Downloads"]) == "")
    #expect(browser.faults == [])
  }
}
