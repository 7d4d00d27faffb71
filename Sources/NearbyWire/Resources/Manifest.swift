/// The entries of an offer, depth first, with the names in each folder in ascending byte order. The sender
/// builds it by scanning, and the receiver rebuilds it from pages.
///
/// An entry has one name, and its parent must be a folder listed before it. So no manifest can hold a path
/// that leaves its root, a file beneath a symlink, or one name twice.
///
/// The files' bytes, joined in this order, form the *content*, which every later message addresses by offset.
package struct Manifest: Sendable {
  package enum Kind: UInt8, Sendable { case file, folder, link }

  /// The kind, size, modification time and permissions of one entry.
  package struct Attributes: Equatable, Sendable {
    package var size: Int64
    package var seconds: Int64
    package var nanoseconds: UInt32
    package var permissions: UInt16
    package var kind: Kind
    package var isSparse: Bool

    package init(
      kind: Kind, size: Int64 = 0, permissions: UInt16, seconds: Int64, nanoseconds: UInt32 = 0,
      isSparse: Bool = false
    ) {
      self.size = kind == .file ? size : 0
      self.seconds = seconds
      self.nanoseconds = nanoseconds
      self.permissions = permissions & 0o777
      self.kind = kind
      self.isSparse = isSparse
    }
  }

  /// A range of the content that lies within one file.
  package struct Piece: Equatable, Sendable {
    /// The manifest index of the file.
    package let index: Int
    /// The piece's byte range within its file.
    package let range: Range<Int64>
    /// The piece's start as an offset into the content.
    package let offset: Int64

    package var content: Range<Int64> { offset..<offset + Int64(range.count) }
  }

  private struct Entry {
    let attributes: Attributes
    let offset: Int64
    let parent: Int32
    let nameStart: UInt32
    let targetLength: UInt16
    let nameLength: UInt8
    let depth: UInt8
  }

  private var entries: [Entry] = []
  /// The names of all entries, joined. A symlink's target follows its name.
  private var names: [UInt8] = []
  /// The index of the latest entry at each depth.
  private var trail: [Int] = []
  package private(set) var totalBytes: Int64 = 0
  /// The indices of the top-level entries.
  package private(set) var roots: [Int] = []

  /// The `mark(of:)` value of each entry, by index. The array is empty unless the offer is an update.
  private var marks: [UInt64] = []

  private let listsItems: Bool

  /// Creates an empty manifest. With `listsItems`, each top-level entry is a separate item, so top-level
  /// names may repeat and come in any order.
  package init(listsItems: Bool = false) { self.listsItems = listsItems }

  package var count: Int { entries.count }
  package var indices: Range<Int> { entries.indices }
  /// Returns the number of files and symlinks among the entries in `range`.
  package func fileCount(in range: Range<Int>) -> Int { range.count { self[$0].kind != .folder } }
  package var memoryBytes: Int { entries.count * MemoryLayout<Entry>.stride + names.count + marks.count * 8 }

  package subscript(index: Int) -> Attributes { entries[index].attributes }

  package func depth(of index: Int) -> Int { Int(entries[index].depth) }

  package func parent(of index: Int) -> Int? { entries[index].parent < 0 ? nil : Int(entries[index].parent) }

  package func name(of index: Int) -> [UInt8] { Array(names[nameRange(index)]) }

  package func symlinkTarget(of index: Int) -> [UInt8] {
    Array(names[nameRange(index).upperBound...].prefix(Int(entries[index].targetLength)))
  }

  /// Returns a value that changes whenever the sender's entry does, or 0 if the sender gave none.
  package func mark(of index: Int) -> UInt64 { index < marks.count ? marks[index] : 0 }

  /// Sets the mark of an entry. Calls must come in ascending order of `index`.
  package mutating func setMark(_ mark: UInt64, of index: Int) {
    marks += repeatElement(0, count: index - marks.count)
    marks.append(mark)
  }

  package func path(of index: Int) -> [UInt8] {
    guard let parent = parent(of: index) else { return name(of: index) }
    return path(of: parent) + [UInt8(ascii: "/")] + names[nameRange(index)]
  }

  /// Returns the range of the content that holds the bytes of the file at `index`.
  package func content(of index: Int) -> Range<Int64> {
    entries[index].offset..<entries[index].offset + entries[index].attributes.size
  }

  /// Appends an entry beneath the latest entry at `depth - 1`. Throws if the entry is invalid, is out of
  /// order or exceeds a limit.
  package mutating func append(
    depth: Int, name: [UInt8], _ attributes: Attributes, symlinkTarget: [UInt8] = []
  ) throws(WireError) {
    try RelativePath.validate(name: name)
    try checkLimits(depth: depth, adding: name.count + symlinkTarget.count, size: attributes.size)
    guard depth <= trail.count, depth == 0 || self[trail[depth - 1]].kind == .folder else {
      throw WireError("an entry lies beneath something that is not a folder")
    }
    guard
      depth == trail.count || (depth == 0 && listsItems)
        || names[nameRange(trail[depth])].lexicographicallyPrecedes(name)
    else {
      throw WireError("the names in a folder are repeated or out of order")
    }
    guard symlinkTarget.isEmpty != (attributes.kind == .link), !symlinkTarget.contains(0),
      symlinkTarget.count <= ResourceLimits.symlinkTargetLength
    else { throw WireError("a symlink has an invalid target") }
    trail.removeSubrange(depth...)
    entries.append(
      Entry(
        attributes: attributes, offset: totalBytes, parent: Int32(trail.last ?? -1),
        nameStart: UInt32(names.count), targetLength: UInt16(symlinkTarget.count),
        nameLength: UInt8(name.count),
        depth: UInt8(depth)))
    trail.append(count - 1)
    if depth == 0 { roots.append(count - 1) }
    names.append(contentsOf: name)
    names.append(contentsOf: symlinkTarget)
    totalBytes += attributes.size
  }

  package mutating func append(contentsOf other: Manifest) throws(WireError) {
    for index in other.indices {
      try append(
        depth: other.depth(of: index), name: other.name(of: index), other[index],
        symlinkTarget: other[index].kind == .link ? other.symlinkTarget(of: index) : [])
    }
  }

  /// Cuts `range`, which must lie within the content, at every file boundary and at each multiple of
  /// `step` within a file.
  package func pieces(in range: Range<Int64>, step: Int64 = ResourceLimits.contentBytes) -> Pieces {
    var low: Int = 0
    var high: Int = count
    while low < high {
      let middle: Int = (low + high) / 2
      if content(of: middle).upperBound <= range.lowerBound { low = middle + 1 } else { high = middle }
    }
    return Pieces(manifest: self, step: step, index: low, rest: range)
  }

  /// The sequence that `pieces(in:step:)` returns.
  package struct Pieces: Sequence, IteratorProtocol, Sendable {
    fileprivate let manifest: Manifest
    fileprivate let step: Int64
    fileprivate var index: Int
    fileprivate var rest: Range<Int64>

    package mutating func next() -> Piece? {
      guard !rest.isEmpty else { return nil }
      while manifest.content(of: index).upperBound <= rest.lowerBound { index += 1 }
      let file: Range<Int64> = manifest.content(of: index)
      let start: Int64 = rest.lowerBound - file.lowerBound
      let end: Int64 = Swift.min(
        Swift.min(file.upperBound, rest.upperBound) - file.lowerBound, start - start % step + step)
      defer { rest = file.lowerBound + end..<rest.upperBound }
      return Piece(index: index, range: start..<end, offset: rest.lowerBound)
    }
  }

  private func nameRange(_ index: Int) -> Range<Int> {
    let start = Int(entries[index].nameStart)
    return start..<start + Int(entries[index].nameLength)
  }

  private func checkLimits(depth: Int, adding nameBytes: Int, size: Int64) throws(WireError) {
    guard count < ResourceLimits.entries, names.count + nameBytes <= ResourceLimits.nameBytes else {
      throw WireError(
        "a transfer may hold \(ResourceLimits.entries) entries with \(ResourceLimits.nameBytes >> 20) MiB of names"
      )
    }
    guard (0..<ResourceLimits.depth).contains(depth) else {
      throw WireError("a path is more than \(ResourceLimits.depth) folders deep")
    }
    guard (0...ResourceLimits.contentBytes - totalBytes).contains(size) else {
      throw WireError("a transfer may hold at most 2^60 bytes")
    }
  }
}
