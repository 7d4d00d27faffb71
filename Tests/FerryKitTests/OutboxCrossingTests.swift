import FerryTestSupport
import Glibc
import NearbyPlatform
import NearbyPlatformStorage
import Testing

@testable import FerryKit

/// Moves to a Sent folder on another disk, broken off at every step.
struct OutboxCrossingTests {
  /// Fails one step, or as in a crash every step from that one on.
  final class Fault: FileObserver {
    let steps = Locked(0)
    private let failing: ClosedRange<Int>

    init(at step: Int, isCrash: Bool) { failing = step...(isCrash ? .max : step) }

    func willPerform(_ operation: FileOperation, on descriptor: Int32) throws(SystemError) {
      let step = steps.withLock { exchange(&$0, with: $0 + 1) }
      if failing.contains(step) { throw SystemError(EIO, "") }
    }
  }

  @Test(arguments: [true, false])
  func eachItemEndsUpWholeInExactlyOnePlace(isCrash: Bool) async throws {
    let here = try Scratch(capacity: 8 << 20)
    let there = try Scratch(capacity: 8 << 20)
    let files = ["a", "d/b"]
    for step in 0... {
      for file in files { try here.write("\(step)/\(file)", file) }
      try there.makeFolder("\(step)")
      let fault = Fault(at: step, isCrash: isCrash)
      let source = try Directory(at: here.localPath("\(step)"))
      let items = try source.names().compactMap { try ItemSnapshot(of: $0, in: source) }
      let results = await CrossDiskMove(
        from: try Directory(at: source.path, observer: fault),
        to: try Directory(at: there.localPath("\(step)"), observer: fault), token: Array("1".utf8),
        warn: { _ in }
      ).carry(items)
      try SentFolder(AnchoredFolder(there.localPath("\(step)"), notes: there.localPath())) {
        Issue.record("\($0)")
      }
      .recover(source)
      #expect((here.list("\(step)") + there.list("\(step)")).sorted() == ["a", "d"], "step \(step)")
      for (file, result) in zip(files, results) {
        let place = result == .moved || there.exists("\(step)/\(file)") ? there : here
        #expect(try place.text("\(step)/\(file)") == file, "step \(step)")
      }
      guard fault.steps.withLock({ $0 }) > step else {
        #expect(results == [.moved, .moved])
        return
      }
    }
  }

  @Test func anItemThatChangesBeforeItsMoveStaysAndTheOthersGo() async throws {
    let here = try Scratch()
    let there = try Scratch(capacity: 1 << 20)
    for name in ["changed", "same"] { try here.write(name, "delivered") }
    try here.write("vast", randomBytes: 2 << 20)
    let source = try Directory(at: here.localPath())
    let items = try source.names().compactMap { try ItemSnapshot(of: $0, in: source) }
    try here.write("changed", "not delivered")
    let results = await CrossDiskMove(from: source, to: try Directory(at: there.localPath()), token: [49]) {
      Issue.record("\($0)")
    }.carry(items)
    #expect(results == [.changed, .moved, .failed("there is no room for it in \"\(there.path)\"")])
    #expect(here.list() == ["changed", "vast"] && there.list() == ["same"])
  }
}
