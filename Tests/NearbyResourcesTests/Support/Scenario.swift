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
  var arrangement = FolderOptions.Arrangement.merge

  var after: Tree { before.merging(added ?? offered) }

  func makeRig() throws -> Rig {
    var rig = try Rig(offered, inbox: before)
    rig.options = options
    rig.isShared = isShared
    rig.folderOptions.arrangement = arrangement
    rig.options.allowsUpdate = arrangement == .update
    return rig
  }

  /// Which promise the inbox breaks now, if any.
  func brokenPromise(in rig: Rig, isAcknowledged: Bool) throws -> String? {
    let visible = try rig.visible
    if arrangement == .update { return brokenPromiseOfUpdate(visible, isAcknowledged: isAcknowledged) }
    let after = after
    if isAcknowledged { return visible == after ? nil : "acknowledged, but the inbox holds \(visible)" }
    for (path, item) in visible.items where item != after[path] && item != before[path] {
      return "\(path) is partial or duplicated"
    }
    for path in before.items.keys where visible[path] == nil { return "\(path) was lost" }
    for path in after.items.keys
    where path.parent != "Replaced" && visible[path] == nil && before[path.parent] == nil
      && visible[path.parent] != nil
    {
      return "the new folder \(path.parent) is not whole"
    }
    return nil
  }

  /// An update that was interrupted may use more than one place in `Replaced`.
  private func brokenPromiseOfUpdate(_ visible: Tree, isAcknowledged: Bool) -> String? {
    let current = visible.items.filter { !$0.key.bytes.starts(with: "Replaced".utf8) }
    for (path, item) in before.items where item != .folder && current[path] != item {
      let places = ["p", "p (1)"].map { LocalPath("Replaced/\($0)").appending(path.bytes.dropFirst(2)) }
      if !places.contains(where: { visible[$0] == item }) { return "acknowledged or not, \(path) was lost" }
      if current[path] == nil, !item.bytes.isEmpty, offered[path]?.bytes.isEmpty == false {
        return "\(path) is missing for a while"
      }
    }
    for (path, item) in current where !isAcknowledged && item != offered[path] && item != before[path] {
      return "\(path) is partial"
    }
    let wanted = offered.items.merging(before.items.filter { $0.key.components[0] != [UInt8(ascii: "p")] }) {
      $1
    }
    return isAcknowledged && current != wanted ? "acknowledged, but the inbox holds \(visible)" : nil
  }

  static let update = Scenario(
    testDescription: "a folder updated",
    offered: [
      "p/same": "same", "p/edited": "new", "p/added/a": "a", "p/was file/y": "y", "p/was folder": "file",
      "p/link": .link("b"), "p/sub/emptied": "", "p/sub/empty": "",
    ],
    before: [
      "other": "untouched", "p/same": "same", "p/edited": "old", "p/gone/deep": "deep", "p/was file": "file",
      "p/was folder/x": "x", "p/link": .link("a"), "p/sub/emptied": "full", "p/sub/empty": "",
    ], arrangement: .update)

  static let all: [Scenario] = {
    var many: Tree = ["album/empty": .folder, "album/link": .link("a0")]
    for number in 0..<17 { many["album/a\(number)"] = .random(100 + number, seed: UInt64(number)) }
    let old = Tree.Item.random(70_000).bytes
    let edited = Array(old[..<30_000] + [1, 2, 3] + old[30_000...])
    return [
      Scenario(
        testDescription: "a file whose name is taken", offered: ["a.bin": .random(600_000)],
        before: ["a.bin": "mine"], added: ["a (1).bin": .random(600_000)], options: ReceiveOptions()),
      Scenario(
        testDescription: "a folder merged into another",
        offered: ["d/same": "same", "d/new": "new", "d/clash": "theirs", "d/sub/deep": "deep", "top": ""],
        before: ["d/same": "same", "d/clash": "mine"],
        added: ["d/new": "new", "d/clash (1)": "theirs", "d/sub/deep": "deep", "top": ""]),
      Scenario(testDescription: "a new folder flushed at once", offered: many), update,
      Scenario(
        testDescription: "a folder kept separate", offered: ["d/same": "same", "d/new": "new"],
        before: ["d/same": "same"], added: ["d (1)/same": "same", "d (1)/new": "new"], arrangement: .separate),
      Scenario(
        testDescription: "a repository sent again", offered: ["d/.git/HEAD": "2", "d/same": "same"],
        before: ["d/.git/HEAD": "1", "d/same": "same"], added: ["d (1)/.git/HEAD": "2", "d (1)/same": "same"]),
      Scenario(
        testDescription: "a file replaced by its differences",
        offered: ["big": .file(edited)], before: ["big": .file(old)],
        added: ["big": .file(edited), "Replaced/big": .file(old)],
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
