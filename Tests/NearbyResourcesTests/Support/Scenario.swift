import NearbyPlatform
import NearbyResources
import Testing

/// A transfer, and what the inbox must hold after it however often it is interrupted.
struct Scenario: Sendable, CustomTestStringConvertible {
  let testDescription: String
  let offered: Tree
  var before: Tree = [:]
  /// Where the offered items end up, if not at their own paths.
  var added: Tree?
  var options = ReceiveOptions(trustsSender: true)

  var isShared = false

  var after: Tree { before.merging(added ?? offered) }

  func makeRig() throws -> Rig {
    var rig = try Rig(offered, inbox: before)
    rig.options = options
    rig.isShared = isShared
    return rig
  }

  /// Which promise the inbox breaks now, if any.
  func brokenPromise(in rig: Rig, isAcknowledged: Bool) throws -> String? {
    let visible = try rig.visible
    let after = after
    if isAcknowledged { return visible == after ? nil : "acknowledged, but the inbox holds \(visible)" }
    for (path, item) in visible.items where item != after[path] && item != before[path] {
      return "\(path) is partial or duplicated"
    }
    for path in before.items.keys where visible[path] == nil { return "\(path) was lost" }
    for path in after.items.keys
    where visible[path] == nil && before[path.parent] == nil && visible[path.parent] != nil {
      return "the new folder \(path.parent) is not whole"
    }
    return nil
  }

  static let all: [Scenario] = {
    var many: Tree = ["album/empty": .folder, "album/link": .link("a0")]
    for number in 0..<17 { many["album/a\(number)"] = .random(100 + number, seed: UInt64(number)) }
    let old = Tree.Item.random(70_000).bytes
    return [
      Scenario(
        testDescription: "a file whose name is taken", offered: ["a.bin": .random(600_000)],
        before: ["a.bin": "mine"], added: ["a (1).bin": .random(600_000)], options: ReceiveOptions()),
      Scenario(
        testDescription: "a folder merged into another",
        offered: ["d/same": "same", "d/new": "new", "d/clash": "theirs", "d/sub/deep": "deep", "top": ""],
        before: ["d/same": "same", "d/clash": "mine"],
        added: ["d/new": "new", "d/clash (1)": "theirs", "d/sub/deep": "deep", "top": ""]),
      Scenario(testDescription: "a new folder flushed at once", offered: many),
      Scenario(
        testDescription: "a file replaced by its differences",
        offered: ["big": .file(old[..<30_000] + [1, 2, 3] + old[30_000...])], before: ["big": .file(old)],
        options: ReceiveOptions(onConflict: .replace, trustsSender: true)),
    ]
  }()

  private static let large = Tree.Item.file(Array(repeating: 7, count: (1 << 20) + 1))

  static let shared = Scenario(
    testDescription: "items that share an offer",
    offered: [
      "a": .random(50_000), "b": .random(50_000, seed: 2), "clash": "theirs", "d/new": "new", "empty": "",
      "large": large,
    ], before: ["clash": "mine", "d/old": "old"],
    added: [
      "a": .random(50_000), "b": .random(50_000, seed: 2), "clash (1)": "theirs", "d/new": "new", "empty": "",
      "large": large,
    ], isShared: true)
}
