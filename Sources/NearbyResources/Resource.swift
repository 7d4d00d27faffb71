import FoundationEssentials
import Nearby
import NearbyPlatform
import NearbyWire

/// Something to send: files and folders, a sequence of bytes, or a short text.
public struct Resource: Sendable {
  private enum Content: Sendable {
    case paths([SourceRoot])
    case tree(SourceTree)
    case stream(StreamSource)
  }

  /// Random unless you set it. Sending again with the same ID resumes the transfer, even from another
  /// run of the program; once it is delivered, an unchanged source only gets its receipt again.
  public var id = ResourceID()
  /// A label for people, with control characters escaped.
  public let name: String
  private let content: Content
  private var chosenVersion: UInt128?

  /// A file or a folder. If `path` is a link, what it points to is sent; links inside a folder stay links.
  ///
  /// - Parameter name: What the receiver should call it, if not its own name.
  public static func file(at path: LocalPath, named name: String? = nil) -> Resource {
    Resource(roots: [SourceRoot(path: path, name: name.map { Array($0.utf8) })])
  }

  /// Several files and folders, offered and accepted as one.
  public static func files(at paths: [LocalPath]) -> Resource {
    Resource(roots: paths.map { SourceRoot(path: $0) })
  }

  /// Bytes that are read only as fast as the peer takes them, and arrive as a file called `name`.
  ///
  /// A sequence cannot be read twice, so this is the one kind that a lost link fails for good.
  public static func bytes<Bytes: AsyncSequence & Sendable>(_ bytes: Bytes, named name: String) -> Resource
  where Bytes.Element == Data {
    Resource(name: printable(name), content: .stream(StreamSource(bytes, named: name)))
  }

  /// A message for a person to read, of up to 1 MiB. An inbox keeps it as `message.txt`.
  public static func text(_ text: String) -> Resource {
    Resource(name: StreamSource.textName, content: .stream(StreamSource(text: text)))
  }

  private init(name: String, content: Content) {
    self.name = name
    self.content = content
  }

  private init(roots: [SourceRoot]) {
    let first: [UInt8] = roots.first?.label ?? []
    self.init(name: transferLabel(first, itemCount: roots.count), content: .paths(roots))
  }

  /// A tree that the caller has already scanned.
  package init(_ tree: SourceTree) {
    self.init(name: tree.manifest.label, content: .tree(tree))
  }

  /// Reads the folder tree now, so errors come early and later sends share the work.
  ///
  /// `earlier` is a scan of the same paths that changed while it was sent. Files that have now changed for the
  /// second time are left out, so that one growing log does not keep the rest from arriving.
  package func scanned(with options: FolderOptions = FolderOptions(), after earlier: SourceTree? = nil)
    async throws -> Resource
  {
    guard case .paths(let roots) = content else { return self }
    let tree: SourceTree = try await onBlockingThreads {
      try SourceTree(scanning: roots, options: options, after: earlier)
    }
    let hasEveryRoot: Bool = tree.excluded.allSatisfy { $0.folder != nil }
    var copy = Resource(name: hasEveryRoot ? name : tree.manifest.label, content: .tree(tree))
    copy.id = id
    copy.chosenVersion = chosenVersion
    return copy
  }

  /// The fingerprint that the receiver is given. Unless it is set, it changes whenever the source does, and is 0
  /// until that is scanned.
  package var version: UInt128 {
    get { chosenVersion ?? tree?.fingerprint ?? stream?.fingerprint ?? 0 }
    set { chosenVersion = newValue }
  }

  /// Whether it needs an offer of its own. Only a scanned file or folder that is to be merged can share one.
  package var travelsAlone: Bool { tree?.manifest.roots.count != 1 || arrangement != .merge }

  var offerKind: OfferHeader.Kind { text != nil ? .text : stream != nil ? .stream : arrangement.offerKind }
  var stream: StreamSource? { if case .stream(let stream) = content { stream } else { nil } }
  /// Nil until scanned, and for a stream or text.
  package var tree: SourceTree? { if case .tree(let tree) = content { tree } else { nil } }
  package var arrangement: FolderOptions.Arrangement { tree?.arrangement ?? .merge }
  package var text: String? { stream?.text }
  package var totalBytes: Int64? { tree?.manifest.totalBytes ?? text.map { Int64($0.utf8.count) } }
  package var entries: ResourceEntries { ResourceEntries(manifest: tree?.manifest ?? Manifest()) }
  /// What the scan could not include.
  package var leftOut: [Omission] { tree?.leftOut ?? [] }
}

package func transferLabel(_ firstName: [UInt8], itemCount: Int) -> String {
  printable(firstName) + (itemCount > 1 ? " and \(itemCount - 1) more" : "")
}

extension Manifest {
  var label: String { transferLabel(roots.first.map(name(of:)) ?? [], itemCount: roots.count) }
}
