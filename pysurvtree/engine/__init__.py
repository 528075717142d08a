"""What trees and forests share: the training rows, the grower, the node arrays and the workers."""
