import FerryTestSupport
import Testing

/// One Chromium at a time is enough for a small machine.
@Suite(.serialized) struct BrowserTests {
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
    let (phone, files, size) = (desk.device.lan[2], try Scratch(), 12 << 20)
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
    try #require(try await desk.device.run(["cancel"]).status == 0)
    try await browser.waitForText("The receiver cancelled the transfer.")
    #expect(desk.home.list("Inbox") == ["film.bin"])
    #expect(browser.faults == [])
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
