import FerryTestSupport
import Glibc
import Nearby
import NearbyPlatform
import NearbyWire
import Testing

@testable import NearbyResources

/// Files of one stem get one number.
struct StemTests {
  enum Way: CaseIterable { case folder, paths, items, uploads, uploadedFolder }

  private static let raw = Tree.Item.random((1 << 20) + 1)
  private let photo: Tree = [
    "IMG_1.CR3": raw, "IMG_1.JPG": "picture", "IMG_1.xmp": "edits", "IMG_1.CR3.xmp": "more edits",
    "IMG_2.xmp": "2",
  ]
  private let before: Tree = ["IMG_1.CR3": "a", "IMG_1 (1).CR3": "b", "IMG_1.JPG": "c", "IMG_1 (2).xmp": "d"]
  private let added: Tree = [
    "IMG_1 (3).CR3": raw, "IMG_1 (3).JPG": "picture", "IMG_1 (3).xmp": "edits",
    "IMG_1 (3).CR3.xmp": "more edits",
    "IMG_2.xmp": "2",
  ]

  private func nested(_ tree: Tree) -> Tree {
    tree.items.reduce(into: [:]) { $0[LocalPath("d").appending($1.key.bytes)] = $1.value }
  }

  @Test(arguments: Way.allCases) func theNumberIsFreeForAllAndASecondSendAddsNothing(way: Way) async throws {
    func shape(_ tree: Tree) -> Tree { way == .folder || way == .uploadedFolder ? nested(tree) : tree }
    var rig = try Rig(shape(photo), inbox: shape(before))
    defer { rig.remove() }
    for isFirst in [true, false] {
      rig.isShared = way == .items && isFirst
      if [.uploads, .uploadedFolder].contains(way) {
        try await rig.uploadAll()
      } else {
        _ = try await rig.sendAnew().arrival.get()
      }
      #expect(try rig.visible == shape(before.merging(added)))
      #expect(try rig.staged == [:])
    }
  }

  @Test func uploadsIntoANewFolderKeepTheirNames() async throws {
    let rig = try Rig(nested(photo))
    defer { rig.remove() }
    try await rig.uploadAll()
    #expect(try rig.visible == rig.offered)
  }

  @Test func aKillBetweenTwoOfThemDoesNotPartThem() async throws {
    for step in 0... {
      let rig = try Rig(["d/a.jpg": "picture", "d/a.xmp": "edits"], inbox: ["d/a.jpg": "a"])
      defer { rig.remove() }
      let disk = try FaultyDisk(rig.inboxPath, .kill, atStep: step)
      _ = try await rig.attempt(disk: disk)
      try await rig.deliver()
      #expect(
        try rig.visible == ["d/a.jpg": "a", "d/a (1).jpg": "picture", "d/a (1).xmp": "edits"], "\(step)")
      guard disk.hasFired else { break }
    }
  }

  @Test(arguments: [true, false]) func aNewSidecarJoinsThePhotoThatIsAlreadyThere(isTrusted: Bool)
    async throws
  {
    let before: Tree = ["a.jpg": "same", "b.jpg": "other", "b (1).jpg": "same"]
    var rig = try Rig(["a.jpg": "same", "a.xmp": "1", "b.jpg": "same", "b.xmp": "2"], inbox: before)
    defer { rig.remove() }
    rig.options.trustsSender = isTrusted
    try await rig.deliver()
    #expect(try rig.visible == before.merging(["a.xmp": "1", "b (1).xmp": "2"]))
  }

  @Test func namesThatOnlyStartAlikeAreNoFamily() async throws {
    let rig = try Rig(["r.2024.pdf": "new", "r.2025.pdf": "new"], inbox: ["r.2024.pdf": "old"])
    defer { rig.remove() }
    try await rig.deliver()
    #expect(try rig.visible == ["r.2024.pdf": "old", "r.2024 (1).pdf": "new", "r.2025.pdf": "new"])
  }
}
