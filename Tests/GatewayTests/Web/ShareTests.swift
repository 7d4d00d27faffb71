import FerryTestSupport
import NearbyPlatformStorage
import Testing

struct ShareTests {
  let desk: TestDevice
  let files: Scratch

  init() async throws {
    desk = try await TestDevice("desk", on: LAN()[1])
    files = try Scratch()
  }

  @Test func theTerminalShowsACodeThatScansAndACaution() async throws {
    let process = try desk.start(["share", files.write("a", "a")], options: .init(terminalColumns: 40))
    try await process.waitForText("Serving")
    let rows = try #require(process.qrCodes.first)
    #expect(rows.allSatisfy { $0.count <= 40 })
    let link = try await scan(rows)
    #expect(process.output.contains(link) && process.output.contains("plain HTTP"))
    #expect(try await Client(host: desk.lan[2], base: link)("GET", "/items/0").text == "a")
    try process.type("\u{3}")
    try await process.waitForExit()
  }

  @Test func rangesOfAFileAreServed() async throws {
    let (process, client) = try await desk.share([files.write("digits", "0123456789")])
    let head = try await client("HEAD", "/items/0")
    #expect(head.headers["content-length"] == "10" && head.headers["accept-ranges"] == "bytes")
    let tag = try #require(head.headers["etag"])
    let part = try await client("GET", "/items/0", ["--range", "2-4", "--header", "If-Range: \(tag)"])
    #expect((part.status, part.text, part.headers["content-range"]) == (206, "234", "bytes 2-4/10"))
    #expect(try await client("GET", "/items/0", ["--range", "-3"]).text == "789")
    #expect(try await client("GET", "/items/0", ["--range", "10-"]).status == 416)
    #expect(
      try await client("GET", "/items/0", ["--range", "2-4", "--header", "If-Range: \"old\""]).text
        == "0123456789")
    #expect(try await process.waitForEvent("delivered").number("bytes") == 10)
  }

  /// Android's Chrome asks for the whole file, then for its later parts too, and breaks off each request where
  /// the next part begins.
  @Test func overlappingRangesAreOneDownload() async throws {
    let size = 24 << 20
    let (process, client) = try await desk.share([files.write("film", randomBytes: size)])
    let chrome = """
      import sys, urllib.request
      starts = [0, \(size / 3), \(size / 3 * 2), \(size)]
      ask = lambda start: urllib.request.Request(sys.argv[1], headers={"Range": f"bytes={start}-"} if start else {})
      replies = [urllib.request.urlopen(ask(start)) for start in starts[:-1]]
      with open(sys.argv[2], "wb") as copy:
          for reply, start, end in zip(replies, starts, starts[1:]):
              copy.write(reply.read(end - start))
              reply.close()
      """
    _ = try await desk.lan[2].run(["python3", "-c", chrome, client.base + "/items/0", files["copy"]])
    #expect(try await differences(between: files["film"], and: files["copy"]) == "")
    #expect(try await process.waitForEvent("delivered").number("bytes") == size)
    let endings = try await process.kill(15).events.compactMap(\.name).filter(
      ["delivered", "cancelled"].contains)
    #expect(endings == ["delivered"])
  }

  @Test func aPartIsNotDeliveredUntilItIsResumed() async throws {
    let (process, client) = try await desk.share([files.write("digits", "0123456789")])
    #expect(try await client("GET", "/items/0", ["--range", "0-3"]).text == "0123")
    try await process.waitForEvent("cancelled")
    #expect(!process.events.contains { $0.name == "delivered" })
    #expect(try await client("GET", "/items/0", ["--range", "4-"]).text == "456789")
    try await process.waitForEvent("delivered")
  }

  @Test func aFolderComesAsAZipThatCanBeResumed() async throws {
    try files.write("trip/写真/a.bin", randomBytes: 700_000)
    try files.write("trip/empty file", "")
    try files.makeFolder("trip/empty folder")
    try await desk.host.shell(
      "cd \(files["trip"]); ln -s nowhere link; echo x > run; chmod 755 run; touch -d @1000000001 run; echo y > $'caf\\xe9'"
    )
    let (process, client) = try await desk.share([files["trip"]])
    let whole = try await client("GET", "/items/0").body
    for start in [1, 350_000, whole.count - 30] {
      #expect(try await client("GET", "/items/0", ["--range", "\(start)-"]).body == Array(whole[start...]))
    }
    let copy = try Scratch()
    try copy.write("trip.zip", whole)
    let facts = try await desk.host.shell(
      "cd \(copy.path); export LC_ALL=C.UTF-8; unzip -qt trip.zip >&2; unzip -q trip.zip; stat -c '%a %Y' trip/run"
    )
    #expect(facts == "755 1000000001\n")
    #expect(try await differences(between: files["trip"], and: copy["trip"]) == "")
    #expect(process.isRunning)
  }

  /// The reader never seeks, so like Java's `ZipInputStream` it must find each member's end from the member.
  @Test func aZipCanBeReadAsAStream() async throws {
    let sizes = [0, 1, 65_534, 65_535, 65_536, 131_070, 700_000]
    for size in sizes { try files.write("trip/\(size)", randomBytes: size) }
    try await desk.host.shell("ln -s 1 \(files["trip/link"])")
    let (process, client) = try await desk.share([files["trip"]])
    try files.write("trip.zip", try await client("GET", "/all").body)
    let reader = """
      import struct, sys, zlib
      rest = open(sys.argv[1], "rb").read()
      while rest.startswith(b"PK\\3\\4"):
          flags, method, checksum, packed, size, name, extra = struct.unpack_from("<6xHH4xIIIHH", rest)
          rest = rest[30 + name + extra:]
          if flags & 8:
              assert method == 8, "only deflated data marks its own end"
              inflater = zlib.decompressobj(-15)
              content, trailer = inflater.decompress(rest), inflater.unused_data
              checksum, packed, size = struct.unpack_from("<4xIII", trailer)
              assert packed == len(rest) - len(trailer)
              rest = trailer[16:]
          else:
              content, rest = rest[:packed], rest[packed:]
          assert (checksum, size) == (zlib.crc32(content), len(content))
          print(size)
      """
    let outcome = try await TestProcess(["python3", "-c", reader, files["trip.zip"]]).finish()
    #expect(outcome.status == 0, "\(outcome)")
    #expect(
      outcome.output.split(separator: "\n").compactMap { Int($0) }.sorted() == ([0, 1] + sizes).sorted())
    #expect(process.isRunning)
  }

  @Test func onlyWhatWasNamedIsServedAndOnlyWithTheToken() async throws {
    try files.write("secret", "secret")
    let (process, client) = try await desk.share([files.write("a\"\r\nX-Evil: 1;é", "a")])
    let reply = try await client("GET", "/items/0")
    #expect(reply.headers["x-evil"] == nil)
    #expect(reply.headers["content-disposition"]?.hasSuffix("''a%22%0D%0AX-Evil%3A%201%3B%C3%A9") == true)
    for path in ["/items/1", "/items/-1", "/items/../secret", "/secret"] {
      #expect(try await client("GET", path).status == 404)
    }
    #expect(try await client("POST", "/uploads", body: []).status == 405)
    for path in ["/", "/info", "/items/0", "/all"] {
      #expect(try await Client(host: client.host, base: "http://10.77.0.1:23780")("GET", path).status == 403)
    }
    #expect(process.isRunning)
  }

  @Test func aChangedFileIsNeverServedAsIfWhole() async throws {
    try files.write("trip/a", "first")
    let (process, client) = try await desk.share([files["trip"], files["trip/a"]])
    try files.write("trip/a", "other")
    #expect(try await client("GET", "/items/0").status == 410)
    #expect(
      try await desk.lan[2].run(["curl", "--silent", "--output", "/dev/null", client.base + "/all"]).status
        != 0)
    try await process.waitForEvent("failed")
  }

  @Test func itExpiresAndASecondShareFindsAnotherPort() async throws {
    let (first, client) = try await desk.share([files.write("a", "a")])
    // One of the same home would share the port.
    let (second, other) = try await TestDevice("other", on: desk.host).share([files["a"], "--expire", "1s"])
    #expect(client.base.contains(":23780/") && !other.base.contains(":23780/"))
    #expect(try await second.waitForExit().status == 0)
    #expect(try await other("GET").status == 0)
    #expect(first.isRunning)
  }

  @Test func aMissingPathIsAnError() async throws {
    let outcome = try await desk.run(["share", files["absent"]])
    #expect(outcome.status != 0 && outcome.errors.contains("absent"))
  }
}
