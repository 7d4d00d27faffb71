/// The first message of an offer, which identifies what is offered. The pages of the manifest follow it.
package struct OfferHeader: Equatable, Sendable {
  package enum Kind: UInt8, Sendable {
    case files
    /// One file whose size is known only when it ends.
    case stream
    /// A stream that is a message for a person to read.
    case text
    /// Several files and folders, of which each top-level entry is a separate item. This is called a shared
    /// offer.
    case items
    /// Files that replace those of the same names in the inbox. Their entries have marks.
    case update
    /// Files that are stored as a separate copy, and never merged with what the inbox has.
    case separate

    /// Whether the content's size is known only when it ends.
    package var isOpenEnded: Bool { self == .stream || self == .text }
  }

  package static let version: Int = 1

  /// The ID of the transfer, which is the same in every attempt.
  package let id: UInt128
  /// A value that changes whenever the source does, so that parts of two versions are never joined.
  package let fingerprint: UInt128
  package let kind: Kind
  package let entryCount: Int
  /// Whether the sender of an update has rules that exclude entries, and so answers `strays` messages.
  package var hasRules: Bool = false

  package init(id: UInt128, fingerprint: UInt128, kind: Kind, entryCount: Int) {
    self.id = id
    self.fingerprint = fingerprint
    self.kind = kind
    self.entryCount = entryCount
  }

  init(from reader: inout ByteReader) throws(WireError) {
    let version: Int = try reader.number()
    guard version == Self.version else {
      throw WireError("the offer needs transfer protocol \(version) and the receiver has \(Self.version)")
    }
    id = try reader.fixed()
    fingerprint = try reader.fixed()
    guard let kind = Kind(rawValue: try reader.byte()) else {
      throw WireError("an offer has an unknown kind")
    }
    self.kind = kind
    entryCount = try reader.number(atMost: kind.isOpenEnded ? 1 : ResourceLimits.entries)
    guard entryCount > 0 else { throw WireError("an offer is empty") }
    if kind == .update, !reader.isAtEnd { hasRules = try reader.byte() & 1 != 0 }
  }

  /// Throws unless the finished `manifest` is what this header announced.
  package func check(_ manifest: Manifest) throws(WireError) {
    guard manifest.count == entryCount else { throw WireError("an offer lists more than it announced") }
    guard kind != .items || manifest.roots.count <= ResourceLimits.items else {
      throw WireError("an offer has more than \(ResourceLimits.items) items")
    }
    guard !kind.isOpenEnded || (manifest[0].kind == .file && manifest.totalBytes == 0) else {
      throw WireError("a stream must be listed as one empty file")
    }
  }

  func write(to writer: inout ByteWriter) {
    writer.number(Self.version)
    writer.fixed(id)
    writer.fixed(fingerprint)
    writer.byte(kind.rawValue)
    writer.number(entryCount)
    if hasRules { writer.byte(1) }
  }
}
