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
    let lines = process.output.split(whereSeparator: \.isNewline)
    let rows = lines.map { $0.replacing(/\e\[[0-9;?]*[a-zA-Z]/, with: "") }.filter { $0.contains("█") }
    #expect(rows.allSatisfy { $0.count <= 40 })
    let pixels = rows.flatMap { row in
      ["█▀", "█▄"].flatMap { light in
        Array(
          repeating: row.flatMap { Array(repeating: light.contains($0) ? UInt8.max : 0, count: 4) }, count: 4)
      }
    }
    try files.write("code.pgm", Array("P5 \(pixels[0].count) \(pixels.count) 255\n".utf8) + pixels.joined())
    let link = try await desk.host.shell("zbarimg --quiet --raw --nodbus \(files["code.pgm"])").dropLast()
    #expect(process.output.contains(link) && process.output.contains("plain HTTP"))
    #expect(try await Client(host: desk.lan[2], base: String(link))("GET", "/items/0").text == "a")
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
    try await process.waitForEvent("delivered", count: 3)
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
