import FerryTestSupport
import Glibc
import Nearby
import NearbyPlatform
import NearbyWire
import Testing

@testable import NearbyResources

/// Updates after the sender has renamed something.
struct RenameTests {
  private static let canMountExFAT: Bool =
    ["/dev/fuse", "/dev/loop-control"].allSatisfy { (path: String) in access(path, W_OK) == 0 }
    && ["/usr/sbin/mkfs.exfat", "/usr/sbin/mount.exfat-fuse"].allSatisfy { (path: String) in
      access(path, X_OK) == 0
    }

  private func rig(_ offered: Tree) throws -> Rig {
    try Scenario(testDescription: "", offered: offered, arrangement: .update).makeRig()
  }

  @Test(arguments: [
    [("p/d/big", "p/d/large")], [("p/d/big", "p/big")], [("p/d", "p/e")], [("p/d", "p/D")],
    [("p/d/big", "p/x"), ("p/other", "p/d/big"), ("p/x", "p/other")],
  ])
  func theReceiversBytesAreReusedAndNoCopyStays(renames: [(String, String)]) async throws {
    let rig = try rig([
      "p/d/big": .random(3 << 20), "p/d/sub/small": .random(9000, seed: 2), "p/d/empty": "",
      "p/other": .random(50_000, seed: 3),
    ])
    defer { rig.remove() }
    try await rig.deliver()
    for (old, new) in renames { try rig.renameInSource(old, to: new) }
    let link = MemoryLink()
    let arrival = try await rig.sendAnew(over: link).arrival.get()
    #expect(try rig.visible == Tree(reading: rig.source))
    #expect(link.bytes < 3000 && arrival.displaced.isEmpty)
  }

  @Test func aFileThatOnlyLooksRenamedIsKept() async throws {
    let old = Tree.Item.random(2 << 20)
    let new = Tree.Item.file(old.bytes.dropLast() + [~old.bytes[old.bytes.count - 1]])
    let rig = try rig(["p/old": old])
    defer { rig.remove() }
    try await rig.deliver()
    try rig.renameInSource("p/old", to: "p/new")
    try Tree(dictionaryLiteral: ("p/new", new)).write(to: rig.source)
    let link = MemoryLink()
    #expect(try await rig.sendAnew(over: link).arrival.get().displaced.places == ["Replaced/p 1"])
    #expect(try rig.visible == ["p/new": new, "Replaced/p/old": old])
    #expect(link.bytes < 100_000)
  }

  @Test(arguments: FaultyDisk.Fault.allCases) func noFaultLosesARenamedFile(fault: FaultyDisk.Fault)
    async throws
  {
    for step in 0... {
      let rig = try rig(["p/d/a": "precious"])
      defer { rig.remove() }
      try await rig.deliver()
      try rig.renameInSource("p/d", to: "p/e")
      let disk = try FaultyDisk(rig.inboxPath, fault, atStep: step)
      _ = try await rig.sendAnew(disk: disk)
      try disk.reboot()
      #expect(try ["p/d/a", "p/e/a"].contains { try rig.visible[$0] == "precious" }, "step \(step)")
      _ = try await rig.sendAnew().arrival.get()
      #expect(try Tree(reading: rig.inboxPath.appending("p")) == ["e/a": "precious"], "step \(step)")
      guard disk.hasFired else { break }
    }
  }

  @Test(.enabled(if: canMountExFAT, "needs root, exfatprogs and exfat-fuse"))
  func aChangeOfCaseReachesAFileSystemThatIgnoresCase() async throws {
    try requireLab()
    var rig = try rig(["p/foo.txt": "foo", "p/dir/a": "a", "p/edited": "1", "top": "top"])
    defer { rig.remove() }
    rig.options.sender = try SenderNotes(at: rig.root.appending("senders.db")) { _ in }.sender([1])
    let mount = #"truncate -s 8M "$0.img"; mkfs.exfat "$0.img"; mount -t exfat-fuse -o loop "$0.img" "$0""#
    try TestProcess.complete(["sh", "-ec", mount, "\(rig.inboxPath)"])
    defer { _ = try? TestProcess.complete(["umount", "--lazy", "\(rig.inboxPath)"]) }
    try await rig.deliver()
    for (old, new) in [
      ("p/foo.txt", "p/FOO.txt"), ("p/dir", "p/Dir"), ("p/edited", "p/Edited"), ("top", "Top"),
    ] {
      try rig.renameInSource(old, to: new)
    }
    try Tree(dictionaryLiteral: ("p/Edited", "2")).write(to: rig.source)
    _ = try await rig.sendAnew().arrival.get()
    #expect(try rig.visible == Tree(reading: rig.source).merging(["Replaced/p/Edited": "1"]))
  }
}
