import FerryTestSupport
import Foundation
import NearbyPlatform
import NearbyPlatformStorage
import Testing

@testable import FerryGateways

struct FormatTests {
  @Test(arguments: [
    ("bytes=0-0", ByteRange.part(0..<1)), ("BYTES=3-", .part(3..<10)), ("bytes=-4", .part(6..<10)),
    ("bytes=-40", .part(0..<10)), ("bytes=8-99999999999999999999", .part(8..<10)),
    ("bytes=10-", .unsatisfiable),
    ("bytes=99999999999999999999-", .unsatisfiable), ("bytes=20-30", .unsatisfiable),
    ("bytes=-0", .unsatisfiable),
    ("bytes=5-2", .whole), ("bytes=0-1,4-5", .whole), ("bytes=-", .whole), ("bytes=+1-2", .whole),
    ("lines=1-2", .whole),
  ])
  func aRangeOfTenBytes(header: String, expected: ByteRange) {
    #expect(ByteRange(header: header, length: 10) == expected)
  }

  @Test func timestampsNeedAZoneAndAreRoundedToTheMicrosecond() {
    let base: Int64 = 1_714_557_600
    #expect(FileTime(timestamp: "2024-05-01T10:00:00Z") == FileTime(seconds: base))
    #expect(FileTime(timestamp: "2024-05-01T12:00:00+02:00") == FileTime(seconds: base))
    #expect(
      FileTime(timestamp: "2024-05-01T04:30:00.123456789-05:30")
        == FileTime(seconds: base, nanoseconds: 123_457_000))
    #expect(FileTime(timestamp: "2024-05-01T09:59:59.9999997Z") == FileTime(seconds: base))
    #expect(FileTime(timestamp: "400000-01-01T00:00:00Z") == FileTime(seconds: 12_560_613_580_800))
    #expect(FileTime(timestamp: "1969-12-31T23:59:59.5Z") == FileTime(seconds: -1, nanoseconds: 500_000_000))
    for text in ["", "2024-05-01", "2024-05-01T10:00:00", "2024-13-01T10:00:00Z", "2024-05-01T10:00:00.5"] {
      #expect(FileTime(timestamp: text) == nil)
    }
    // A `Date` holds exact microseconds only up to 2^32 seconds after 1970, which is in the year 2106.
    var generator = SeededGenerator(seed: 1)
    for _ in 0..<200 {
      let time = FileTime(
        seconds: .random(in: -1 << 31...1 << 32, using: &generator),
        nanoseconds: 1000 * .random(in: 0..<1_000_000, using: &generator))
      #expect(FileTime(timestamp: time.timestamp) == time)
    }
  }

  /// Replaces each byte of an offer in turn. Among the results are the path `a/../c` and a negative size.
  @Test func damagedJSONIsRefusedOrStaysInsideTheInbox() throws {
    let sample = try uploadRequest([
      offered("a/.b/c", size: 12, ["metadata": ["modified": "2024-05-01T10:00:00.5Z"]])
    ])
    var names: Set<[[UInt8]]> = []
    for index in sample.indices {
      for byte in Array(#"./\"u0-e{}[],:9d8"#.utf8) + [0, 0xFF] {
        var bytes = sample
        bytes[index] = byte
        guard case .files(let files)? = try? UploadRequest(json: bytes).content() else { continue }
        #expect(files.allSatisfy { $0.file.size >= 0 })
        names.formUnion(files.map { Array($0.file.path.components) })
      }
    }
    #expect(names.contains(["a", ".u", "c"].map { Array($0.utf8) }))
    #expect(!names.joined().contains(Array("..".utf8)))
  }

  @Test func aShortPreviewIsNotTakenForTheWholeFile() throws {
    let file = offered("long.txt", size: 5000, ["fileType": "text/plain", "preview": "The start"])
    guard case .files = try UploadRequest(json: uploadRequest([file])).content() else {
      throw TestFailure("taken as a message")
    }
  }

  @Test func aLockOutEndsAndCoversManyAddresses() throws {
    var lock = PINLock(pin: "1")
    let start = ContinuousClock.now
    func status(_ guess: String, _ host: String, after delay: Duration = .zero) -> Int {
      do { try lock.check(guess, from: host, at: start + delay) } catch { return Refusal(error).status }
      return 200
    }
    #expect((0..<30).allSatisfy { status("2", "host \($0)") == 401 })
    #expect(status("1", "another") == 429)
    #expect(status("1", "another", after: GatewayLimits.lockOut) == 200)
  }

  /// The 5 GiB member is a hole in a sparse file, so `unzip` only lists it. It extracts the member that
  /// follows.
  @Test func zip64RecordsLocateAMemberBeyondFourGiB() async throws {
    let scratch = try Scratch()
    let archive = try FileHandle(forWritingTo: URL(filePath: scratch.write("big.zip", "")))
    let tail = Array("tail".utf8)
    var directory: [UInt8] = []
    for (name, size, content) in [("hole", Int64(5) << 30, []), ("after", 4, tail)] {
      let member = ZipMember(
        path: Array(name.utf8), kind: .file, size: size, permissions: 0o644, modified: .now)
      let checksum = content.withUnsafeBytes { crc32(continuing: 0, $0) }
      directory += member.listing(checksum: checksum, offset: Int64(try archive.offset()))
      let trailer = member.trailer(checksum: checksum)
      let end = try archive.offset() + UInt64(member.length)
      try archive.write(
        contentsOf: member.header + ZipMember.blockHeader(count: Int64(content.count)) + content)
      try archive.seek(toOffset: end - UInt64(trailer.count))
      try archive.write(contentsOf: trailer)
    }
    let start = Int64(try archive.offset())
    try archive.write(
      contentsOf: directory + ZipMember.ending(count: 2, directory: start..<start + Int64(directory.count)))
    #expect(
      try await TestProcess(["unzip", "-p", scratch["big.zip"], "after"]).finish().description
        == "exit 0\ntail")
    #expect(
      try await TestProcess(["unzip", "-l", scratch["big.zip"]]).finish().output.contains("5368709120"))
  }
}
