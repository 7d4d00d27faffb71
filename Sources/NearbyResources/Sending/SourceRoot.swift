import Nearby
import NearbyPlatform
import NearbyWire

/// One path that a user asked to send.
package struct SourceRoot: Sendable {
  let path: LocalPath
  /// What the receiver should call it, if not its own name.
  let name: [UInt8]?
  let followsSymlink: Bool

  package init(path: LocalPath, name: [UInt8]? = nil, followsSymlink: Bool = true) {
    self.path = path
    self.name = name
    self.followsSymlink = followsSymlink
  }

  /// A path such as `.` has no name of its own, and goes by that of the folder it stands for.
  package var label: [UInt8] {
    if let name { return name }
    return hasOwnName ? path.name : (try? path.resolved().name) ?? path.name
  }

  /// What the user may call it: its name on arrival, on disk, and in the path that was given.
  var names: Set<[UInt8]> { Set([label, realPath.name] + (hasOwnName ? [path.name] : [])) }

  /// The absolute path of what is sent, without a link on the way.
  var realPath: LocalPath { followsSymlink ? (try? path.resolved()) ?? path : place }

  /// The same for the entry that `path` names, which may be a link.
  private var place: LocalPath {
    (try? hasOwnName ? path.parent.resolved().appending(path.name) : path.resolved()) ?? path
  }

  private var hasOwnName: Bool { (try? RelativePath.validate(name: path.name)) != nil }

  /// Refuses a root that lies inside another. The shell makes such roots from `--exclude *.log`, and they are the
  /// very files that were meant to stay. A link that only points into another root is an item of its own.
  package static func checkApart(_ roots: [SourceRoot]) throws(NearbyError) {
    guard roots.count > 1 else { return }
    let given = Dictionary(roots.map { ($0.realPath, $0.path) }) { first, _ in first }
    for root in roots {
      guard let outer = root.place.ancestors.lazy.compactMap({ given[$0] }).first else { continue }
      throw NearbyError(
        .invalidArgument,
        "\"\(root.path)\" is inside \"\(outer)\", so it would go twice. "
          + "If the shell made it from a pattern, quote that, as in --exclude '*.log'.")
    }
  }
}
