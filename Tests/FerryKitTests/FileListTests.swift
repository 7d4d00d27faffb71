import FerryTestSupport
import NearbyPlatform
import NearbyWire
import Testing

@testable import FerryHome

struct FileListTests {
  private func list(ofFiles count: Int) throws -> FileList {
    var manifest = Manifest()
    try manifest.append(
      depth: 0, name: Array("top".utf8), .init(kind: .folder, permissions: 0o755, seconds: 0))
    for number in 0..<count {
      try manifest.append(
        depth: 1, name: Array("\(10_000 + number).txt".utf8),
        .init(kind: .file, permissions: 0o644, seconds: 0))
    }
    return FileList(manifest.indices, of: manifest, renamed: [], skipped: [], inbox: Array("/inbox".utf8))
  }

  private func paths(in list: FileList) -> [String] {
    var paths: [String] = []
    list.visit { paths.append(printable($0.destination)) }
    return paths
  }

  @Test func aListThatIsCutAnywhereHasItsFirstFiles() throws {
    let whole: FileList = try list(ofFiles: 3)
    #expect(paths(in: whole) == (0..<3).map { "/inbox/top/1000\($0).txt" })
    for length in whole.bytes.indices {
      let part: [String] = paths(in: FileList(stored: Array(whole.bytes[..<length])))
      #expect(part.count < 3 && paths(in: whole).starts(with: part))
    }
  }

  @Test func theOldestLongListsMakeWayAndTheirRecordsStay() async throws {
    let folder = try Scratch()
    let store = try Store(at: folder.localPath("ferry.db"))
    let peer = Device(id: try newDeviceID(), name: "x")
    let room: Int = try list(ofFiles: 20_000).bytes.count * 2
    #expect(room / 2 < 20_000 * 16)
    for count in [1, 20_000, 20_000, 20_000] {
      var record = HistoryRecord(
        time: 0, direction: .incoming, peer: peer, name: "top", bytes: 0, outcome: .received, detail: nil)
      record.files = try list(ofFiles: count)
      try store.database.transaction { try Store.append([record], listBytes: room, in: $0) }
    }
    let records: [HistoryRecord] = try await store.history(limit: 9, listingFiles: true)
    #expect(records.map { paths(in: $0.files).count } == [20_000, 20_000, 0, 1])
  }

  @Test func aTitleIsShortAndPrintable() {
    #expect(firstWords(of: " a\n\tb ") == "a b")
    #expect(firstWords(of: " \n") == nil)
    #expect(firstWords(of: String(repeating: "x", count: 99)) == String(repeating: "x", count: 40) + "...")
    #expect(firstWords(of: "\u{1B}[2J")?.utf8.contains(0x1B) == false)
  }
}
