/// The items of a transfer, depth first, with the names in each folder in ascending byte order.
///
/// An entry has one name and a parent that must be a folder listed before it. So no manifest can hold a
/// path that leaves its root, a file beneath a link, or one name twice.
///
/// The files' bytes, joined in this order, form the *content*, which every later message addresses by offset.
package struct Manifest: Sendable {
  package enum Kind: UInt8, Sendable { case file, folder, link }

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

  /// A run of content that lies within one file.
  package struct Piece: Equatable, Sendable {
    package let index: Int
    /// Where the run lies in its file.
    package let range: Range<Int64>
    /// Where the run starts in the content.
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
  private var names: [UInt8] = []
  /// The latest entry at each depth.
  private var trail: [Int] = []
  package private(set) var totalBytes: Int64 = 0
  /// The top-level entries.
  package private(set) var roots: [Int] = []

  /// By entry, and empty unless the offer is an update.
  private var marks: [UInt64] = []

  private let listsItems: Bool

  /// If it `listsItems`, each top-level entry stands for itself, so their names may repeat and come in any order.
  package init(listsItems: Bool = false) { self.listsItems = listsItems }

  package var count: Int { entries.count }
  package var indices: Range<Int> { entries.indices }
  /// Links count as files.
  package func fileCount(in range: Range<Int>) -> Int { range.count { self[$0].kind != .folder } }
  package var memoryBytes: Int { entries.count * MemoryLayout<Entry>.stride + names.count + marks.count * 8 }

  package subscript(index: Int) -> Attributes { entries[index].attributes }

  package func depth(of index: Int) -> Int { Int(entries[index].depth) }

  package func parent(of index: Int) -> Int? { entries[index].parent < 0 ? nil : Int(entries[index].parent) }

  package func name(of index: Int) -> [UInt8] { Array(names[nameRange(index)]) }

  package func symlinkTarget(of index: Int) -> [UInt8] {
    Array(names[nameRange(index).upperBound...].prefix(Int(entries[index].targetLength)))
  }

  /// A value that changes whenever the sender's entry does, or 0 if the sender gave none.
  package func mark(of index: Int) -> UInt64 { index < marks.count ? marks[index] : 0 }

  /// Entries must be marked in order.
  package mutating func setMark(_ mark: UInt64, of index: Int) {
    marks += repeatElement(0, count: index - marks.count)
    marks.append(mark)
  }

  package func path(of index: Int) -> [UInt8] {
    (parent(of: index).map { path(of: $0) + [UInt8(ascii: "/")] } ?? []) + names[nameRange(index)]
  }

  /// Where a file lies in the content.
  package func content(of index: Int) -> Range<Int64> {
    entries[index].offset..<entries[index].offset + entries[index].attributes.size
  }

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
    else { throw WireError("a link has an invalid target") }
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
        "a transfer may hold \(ResourceLimits.entries) items with \(ResourceLimits.nameBytes >> 20) MiB of names"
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
