import NearbyPlatform
import NearbyWire

/// What is delivered exactly once: one item of an offer.
package struct OfferedItem: Sendable {
  package let id: ResourceID
  /// The sender's `Resource.version`.
  package let fingerprint: UInt128
  /// Its positions in the offer's entries.
  package let entries: Range<Int>
  /// Tells this state of the source from any other. The sender chooses its fingerprint, so the receiver
  /// adds its own digest of the list: consent to one list must not carry over to another.
  let version: [UInt8]
  let content: Range<Int64>
  private let manifest: Manifest
  private let isOpenEnded: Bool

  init(_ identity: ItemIdentity, kind: OfferHeader.Kind, entries: Range<Int>, of manifest: Manifest) {
    id = ResourceID(value: identity.id)
    fingerprint = identity.fingerprint
    self.entries = entries
    self.manifest = manifest
    // The same source lacks marks while it is new, and has them a moment later.
    version = manifest.pages(of: entries, withMarks: false).reduce(
      identity.fingerprint.bigEndianBytes + [kind.rawValue]
    ) {
      sha256($0 + $1)
    }
    content = manifest.content(of: entries)
    isOpenEnded = kind.isOpenEnded
  }

  /// The same whichever other items it is offered with.
  package var versionedID: [UInt8] { id.bytes + version }
  /// A label for people, with control characters escaped.
  package var name: String { manifest.label(of: entries) }
  /// Nil for a stream or a text.
  package var totalBytes: Int64? { isOpenEnded ? nil : Int64(content.count) }
}
