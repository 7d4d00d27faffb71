import FerryTestSupport
import NearbyPlatform
import Testing

@Suite struct FileTests {
  @Test func aLockedByteIsHeldAgainstOtherOpeningsUntilItIsUnlockedOrClosed() throws {
    let scratch = try Scratch()
    let folder = try Directory(at: scratch.localPath())
    let first = try folder.openLockFile(Array("locks".utf8))
    let second = try folder.openLockFile(Array("locks".utf8))
    #expect(first.tryLock(byte: 7) && first.tryLock(byte: .max))
    #expect(!second.tryLock(byte: 7) && second.tryLock(byte: 8))
    #expect(second.isLockedElsewhere(byte: 7) && !first.isLockedElsewhere(byte: 7))
    first.unlock(byte: 7)
    #expect(!second.isLockedElsewhere(byte: 7) && second.isLockedElsewhere(byte: .max))
    try second.close()
    #expect(first.tryLock(byte: 8))
    withExtendedLifetime(scratch) {}
  }

  @Test func aTreeWithDeepBranchesIsRemovedWhole() throws {
    let scratch = try Scratch()
    let chain = String(repeating: "d/", count: 50)
    for path in ["\(chain)a/\(chain)f", "\(chain)b/\(chain)f", "d/d/z"] { try scratch.write(path, "x") }
    try Directory(at: scratch.localPath()).removeTree(Array("d".utf8))
    #expect(scratch.list() == [])
  }
}
