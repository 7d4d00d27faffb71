import Nearby
import NearbyPlatform
import NearbyWire

/// One path that a user asked to send. The scan turns each root into a top-level entry of the manifest.
package struct SourceRoot: Sendable {
  let path: LocalPath
  /// The name that the item gets at the receiver, or nil to use the item's own name.
  let name: [UInt8]?
  /// Whether to send the target if `path` is a symlink, instead of the symlink itself.
  let followsSymlink: Bool

  package init(path: LocalPath, name: [UInt8]? = nil, followsSymlink: Bool = true) {
    self.path = path
    self.name = name
    self.followsSymlink = followsSymlink
  }

  /// The name under which the item is offered. A path such as `.` gets the name of the folder that it
  /// resolves to.
  package var label: [UInt8] {
    if let name { return name }
    return hasOwnName ? path.name : (try? path.resolved().name) ?? path.name
  }

  /// The names by which an exclude pattern may refer to the item: its offered name, its name on disk, and the
  /// last component of `path`.
  var names: Set<[UInt8]> { Set([label, realPath.name] + (hasOwnName ? [path.name] : [])) }

  /// The absolute path of the item that is sent, with no symlink among its parent folders.
  var realPath: LocalPath { followsSymlink ? (try? path.resolved()) ?? path : place }

  /// The absolute form of `path`, with every symlink resolved except the last component.
  private var place: LocalPath {
    (try? hasOwnName ? path.parent.resolved().appending(path.name) : path.resolved()) ?? path
  }

  /// Whether the last component of `path` is an ordinary name, unlike `.` or `..`.
  private var hasOwnName: Bool { (try? RelativePath.validate(name: path.name)) != nil }

  /// Throws if one root lies inside another root. An unquoted `--exclude *.log` makes the shell produce such
  /// roots, which are exactly the files that the user meant to exclude. A symlink that only points into
  /// another root is allowed.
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
