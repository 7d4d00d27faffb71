import FerryTestSupport
import Glibc
import Nearby
import NearbyPlatform
import NearbyWire
import Testing

@testable import NearbyResources

/// `Conflict.replace` keeps what it replaces.
struct ReplaceTests {
  private func rig(_ offered: Tree, inbox: Tree) throws -> Rig {
    var rig = try Rig(offered, inbox: inbox)
    rig.options.onConflict = .replace
    return rig
  }

  @Test(arguments: [true, false]) func oldFilesGoToReplacedAndTheUserIsTold(isTrusted: Bool) async throws {
    var rig = try rig(
      ["d/a": "new", "d/e/b": "", "d/link": .link("b"), "d/same": "same", "f": "new"],
      inbox: ["d/a": "old", "d/e/b": "old", "d/link": .link("a"), "d/same": "same", "f": "old"])
    defer { rig.remove() }
    rig.options.trustsSender = isTrusted
    let (receipt, arrival) = try await rig.deliver()
    let kept: Tree = [
      "Replaced/d/a": "old", "Replaced/d/e/b": "old", "Replaced/d/link": .link("a"), "Replaced/f": "old",
    ]
    #expect(try rig.visible == rig.offered.merging(kept))
    #expect(arrival.displaced.places == ["Replaced/d 3", "Replaced/f 1"])
    #expect(receipt.displaced == (isTrusted ? arrival.displaced : []))
  }

  @Test func theLooseFilesOfADropShareReplacedItself() async throws {
    var new: Tree = [:]
    var old: Tree = [:]
    var kept: Tree = [:]
    for number in 0..<9 {
      new["f\(number)"] = "new"
      old["f\(number)"] = "old"
      kept["Replaced/f\(number)"] = "old"
    }
    var rig = try rig(new, inbox: old)
    defer { rig.remove() }
    rig.isShared = true
    #expect(try await rig.deliver().1.displaced.places == ["Replaced 9"])
    #expect(try rig.visible == new.merging(kept))
  }

  @Test func theUploadsOfABatchShareOnePlace() async throws {
    let rig = try rig(["d/a": "new", "d/b": "new"], inbox: ["d/a": "1", "d/b": "2", "Replaced/d/a": "0"])
    defer { rig.remove() }
    #expect(Arrival(joining: try await rig.uploadAll(), failed: []).displaced.places == ["Replaced/d (1) 2"])
    let kept: Tree = ["Replaced/d/a": "0", "Replaced/d (1)/a": "1", "Replaced/d (1)/b": "2"]
    #expect(try rig.visible == rig.offered.merging(kept))
  }

  @Test(arguments: FaultyDisk.Fault.allCases) func noFaultLosesTheOldFileOrKeepsItTwice(
    fault: FaultyDisk.Fault
  )
    async throws
  {
    for step in 0... {
      let rig = try rig(["f": "new"], inbox: ["f": "old"])
      defer { rig.remove() }
      let disk = try FaultyDisk(rig.inboxPath, fault, atStep: step)
      _ = try await rig.attempt(disk: disk)
      try disk.reboot()
      #expect(try rig.visible.items.values.contains("old") && rig.visible["f"] != nil, "step \(step)")
      try await rig.deliver()
      #expect(try rig.visible == ["f": "new", "Replaced/f": "old"], "step \(step)")
      guard disk.hasFired else { break }
    }
  }
}
