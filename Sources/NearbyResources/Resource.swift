import FoundationEssentials
import Nearby
import NearbyPlatform
import NearbyWire

/// Something to send: files and folders, a sequence of bytes, or a short text. Pass it to `Session.send`.
///
/// Creating a resource reads no content and never throws. A missing or unreadable file makes the send throw.
public struct Resource: Sendable {
  private enum Content: Sendable {
    /// Files and folders that have not been scanned yet.
    case paths([SourceRoot])
    case tree(SourceTree)
    case stream(StreamSource)
  }

  /// The ID of the transfer, which is random unless you set it.
  ///
  /// Sending again with the same ID resumes the transfer, even from another run of the program. If the
  /// resource was delivered and has not changed, the receiver only repeats its receipt.
  public var id: ResourceID
  /// A label for people, with control characters escaped.
  public let name: String
  private let content: Content
  private var chosenVersion: UInt128?

  /// Returns a resource for a file or a folder. If `path` is a symlink, its target is sent. Symlinks inside a
  /// folder are sent as symlinks.
  ///
  /// - Parameter name: The name that the item gets at the receiver. The default is the item's own name.
  public static func file(at path: LocalPath, named name: String? = nil) -> Resource {
    Resource(roots: [SourceRoot(path: path, name: name.map { Array($0.utf8) })])
  }

  /// Returns a resource for several files and folders, which are offered and accepted together.
  public static func files(at paths: [LocalPath]) -> Resource {
    Resource(roots: paths.map { SourceRoot(path: $0) })
  }

  /// Returns a resource for a sequence of bytes, which arrives as a file called `name`. The sequence is read
  /// only as fast as the peer receives it.
  ///
  /// A sequence cannot be read twice, so the transfer cannot resume after a lost connection. If the sequence
  /// throws, the send throws `NearbyError.Code.sourceUnreadable`.
  public static func bytes<Bytes: AsyncSequence & Sendable>(_ bytes: Bytes, named name: String) -> Resource
  where Bytes.Element == Data {
    Resource(name: printable(name), content: .stream(StreamSource(bytes, named: name)))
  }

  /// Returns a resource for a message that a person will read. An inbox stores it as `message.txt`.
  ///
  /// Sending a text of more than 1 MiB throws `NearbyError.Code.limitExceeded`.
  public static func text(_ text: String) -> Resource {
    Resource(name: StreamSource.textName, content: .stream(StreamSource(text: text)))
  }

  private init(name: String, content: Content, id: ResourceID = ResourceID()) {
    self.id = id
    self.name = name
    self.content = content
  }

  private init(roots: [SourceRoot]) {
    let first: [UInt8] = roots.first?.label ?? []
    self.init(name: transferLabel(first, itemCount: roots.count), content: .paths(roots))
  }

  /// Creates a resource from a tree that the caller has already scanned.
  package init(_ tree: SourceTree, id: ResourceID = ResourceID()) {
    self.init(name: tree.manifest.label, content: .tree(tree), id: id)
  }

  /// Returns a copy of the resource with its paths scanned, so that errors come early and later sends share
  /// the scan. A stream, a text or an already scanned resource is returned as it is.
  ///
  /// `earlier` is a scan of the same paths that changed while it was sent. A file that has changed for the
  /// second time is left out, so that one growing log file does not keep the other files from arriving. A
  /// file that is sent alone is never left out.
  package func scanned(with options: FolderOptions = FolderOptions(), after earlier: SourceTree? = nil)
    async throws -> Resource
  {
    guard case .paths(let roots) = content else { return self }
    let tree: SourceTree = try await onBlockingThreads {
      try SourceTree(scanning: roots, options: options, after: earlier)
    }
    let hasEveryRoot: Bool = tree.excluded.allSatisfy { $0.folder != nil }
    var copy = Resource(name: hasEveryRoot ? name : tree.manifest.label, content: .tree(tree), id: id)
    copy.chosenVersion = chosenVersion
    return copy
  }

  /// The fingerprint by which the receiver tells versions of this resource apart. Unless it is set
  /// explicitly, it is a digest of the scan or the text, random for a stream, and 0 for paths that have not
  /// been scanned.
  package var version: UInt128 {
    get { chosenVersion ?? tree?.fingerprint ?? stream?.fingerprint ?? 0 }
    set { chosenVersion = newValue }
  }

  /// Whether the resource needs an offer of its own. Only a single scanned file or folder with the `merge`
  /// arrangement can share an offer.
  package var travelsAlone: Bool { tree?.manifest.roots.count != 1 || arrangement != .merge }

  var offerKind: OfferHeader.Kind {
    guard let stream else { return arrangement.offerKind }
    return stream.text == nil ? .stream : .text
  }

  var stream: StreamSource? { if case .stream(let stream) = content { stream } else { nil } }
  /// The scanned files and folders. It is nil before the scan, and for a stream or a text.
  package var tree: SourceTree? { if case .tree(let tree) = content { tree } else { nil } }
  package var arrangement: FolderOptions.Arrangement { tree?.arrangement ?? .merge }
  package var text: String? { stream?.text }
  /// The size in bytes. It is nil before the scan, and for a stream.
  package var totalBytes: Int64? { tree?.manifest.totalBytes ?? text.map { Int64($0.utf8.count) } }
  package var entries: ResourceEntries { ResourceEntries(manifest: tree?.manifest ?? Manifest()) }
  /// The entries that the scan could not include, such as unreadable files and sockets.
  package var leftOut: [Omission] { tree?.leftOut ?? [] }
}

/// Returns a printable label such as "photo.jpg" or "photo.jpg and 2 more".
package func transferLabel(_ firstName: [UInt8], itemCount: Int) -> String {
  printable(firstName) + (itemCount > 1 ? " and \(itemCount - 1) more" : "")
}

extension Manifest {
  var label: String { transferLabel(roots.first.map(name(of:)) ?? [], itemCount: roots.count) }
}
